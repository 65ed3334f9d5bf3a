"""The parts of the `chain` method: registering chips, linking them, and grouping them into objects."""

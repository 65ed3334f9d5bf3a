"""The training loop that every network goes through."""

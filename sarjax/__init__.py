"""Classify synthetic aperture radar chips from few labels."""

__version__ = "0.1.0"

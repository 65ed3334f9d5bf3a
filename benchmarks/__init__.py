"""Timings of sarjax beside PyTorch."""

"""Protocols: each experiment lists its cells, and one runner executes them."""

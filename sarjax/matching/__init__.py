"""Matching chips after registration, and the aspect chains that matches reveal in a pool."""

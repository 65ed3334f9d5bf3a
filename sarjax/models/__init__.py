"""Flax NNX architectures and the layers they share."""

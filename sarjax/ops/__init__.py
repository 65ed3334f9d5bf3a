"""Fast kernels for a CPU. Each falls back on XLA's own on another device, or for a shape it does not take."""

"""The histogram forest engine: numba kernels on features binned to bytes."""

"""Building, caching and launching kernels."""

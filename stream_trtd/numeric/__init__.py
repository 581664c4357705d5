"""Array types, array-backed containers and Numba JIT support."""

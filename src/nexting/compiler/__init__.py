"""Turns rules and loops into native code: tracing, SIMD, the disk cache and JAX."""

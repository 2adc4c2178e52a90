"""The implementation of `ctgan`, `ctgan_fast` and `tgan`. Sampling does not need JAX."""

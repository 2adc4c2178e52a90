"""Encoding, layers and the optimizer, shared by the GANs and the diffusion model."""

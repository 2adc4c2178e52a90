"""Citations shared by several modules, separate so that those modules stay independent."""

CTGAN_PAPER = (
    "Xu L, Skoularidou M, Cuesta-Infante A, Veeramachaneni K (2019). Modeling tabular data using "
    "conditional GAN. Advances in Neural Information Processing Systems 32."
)

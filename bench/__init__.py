"""augbench: a benchmark of data augmentation methods for clinical tabular data."""

import lazy_loader

from bench.process_settings import limit_memory_reservation

# The names in __init__.pyi load on first use, so that `bench --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

limit_memory_reservation()

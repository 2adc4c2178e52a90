"""Installation hints for missing libraries. The commands name only verified packages."""

import warnings
from importlib import import_module
from types import ModuleType

from bench.components.context import disable_result_reuse
from bench.errors import TaskWarning

_JAX_COMMAND = (
    "python -m pip install jax equinox optax (an Intel Mac has no JAX on PyPI: "
    "conda install -c conda-forge jax equinox optax)"
)
INSTALL_COMMANDS = {
    **dict.fromkeys(("jax", "jaxlib", "equinox", "optax"), _JAX_COMMAND),
    "distributed": "python -m pip install 'distributed>=2027.1'",
    "lightgbm": "python -m pip install lightgbm",
    "xgboost": "python -m pip install xgboost",
    "catboost": "python -m pip install catboost",
}

_OPENMP_LIBRARIES = ("libomp", "libgomp", "vcomp")
_OPENMP_HINT = (
    "OpenMP is not installed, and LightGBM and XGBoost need it. On a Mac: brew install libomp. "
    "On Debian or Ubuntu: apt install libgomp1. On Windows: Microsoft's Visual C++ Redistributable."
)


def get_install_hint(error: BaseException) -> str:
    """Return the remedy if `error` is a known failure to load a library, else ""."""
    # XGBoost reports it as a ValueError of its own.
    is_load_error = (
        isinstance(error, OSError | ImportError) or type(error).__name__ == "XGBoostError"
    )
    if is_load_error and "failed to map segment" in str(error):
        return "there is too little memory to load a library. Raise `ulimit -v`."
    return (
        _OPENMP_HINT
        if is_load_error and any(name in str(error) for name in _OPENMP_LIBRARIES)
        else ""
    )


def import_or_warn(module_name: str, consequence: str) -> ModuleType | None:
    """Import an optional module, or warn and return None after a known load failure.

    The warning starts with `consequence`, and the current task's result is not reused.
    """
    try:
        return import_module(module_name)
    except Exception as error:
        if not (hint := get_install_hint(error)):
            raise
        warnings.warn(f"{consequence}: {hint}", TaskWarning, stacklevel=2)
        disable_result_reuse(f"{module_name} could not be loaded last time")
        return None

"""The device on which JAX computes, which affects results as a library version does."""

import subprocess
import sys
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec

from bench.errors import RunError

JAX_DEVICE_KEY = "jax device"
"""The name under which the device is listed among the versions of a run."""

_ACCELERATOR_MODULES = ("jax_plugins", "libtpu")
_PROBE_TIMEOUT_SECONDS = 300
_PROBE_SCRIPT = (
    "import os; os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'; "
    "import jax; print(jax.devices()[0].device_kind)"
)


@cache
def detect_jax_device() -> str:
    """Return the kind of JAX's default device, such as "cpu", without importing JAX here.

    Raises:
        RunError: An accelerator plugin is installed, and JAX fails to start.
    """
    if not (any(map(find_spec, _ACCELERATOR_MODULES)) or entry_points(group="jax_plugins")):
        return "cpu"
    # In this process, the backend would hold GPU memory and threads for the whole run.
    command = [sys.executable, "-P", "-c", _PROBE_SCRIPT]
    try:
        process = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=_PROBE_TIMEOUT_SECONDS
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        reason = str(error.stderr or "no error output").strip().splitlines()[-1]
        raise RunError(
            f"JAX could not start its device ({reason}). Set JAX_PLATFORMS=cpu to use the CPU."
        ) from error
    return process.stdout.splitlines()[-1]

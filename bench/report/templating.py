"""Jinja environments for templates/. Compiling takes far longer than rendering, so it is cached."""

import contextlib
import zlib
from pathlib import Path
from typing import Any

import jinja2


def create_environment(module_path: str, **options: Any) -> jinja2.Environment:
    """Create an environment with `options`, which the module at `module_path` defines."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bench.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        optimized=False,
        **options,
    )
    # Jinja's own key covers only the template, and not the options that it was compiled with.
    source = Path(module_path).read_bytes() + Path(__file__).read_bytes()
    pattern = f"augbench-{jinja2.__version__}-{zlib.crc32(source):x}-%s.cache"
    with contextlib.suppress(OSError, RuntimeError):  # There is no private temporary directory.
        environment.bytecode_cache = jinja2.FileSystemBytecodeCache(pattern=pattern)
    return environment

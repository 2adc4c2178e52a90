"""Built-in datasets, augmenters and classifiers, registered through the public plugin hook."""

import importlib
import pkgutil

import bench


@bench.hookimpl
def bench_components() -> list[type[bench.Component]]:
    """Return the component classes of every public module in the subpackages."""
    # Private modules import heavy libraries, so they are imported only at fit time.
    return [
        component
        for subpackage in ("datasets", "augmenters", "classifiers")
        for module in pkgutil.iter_modules(
            importlib.import_module(f"{__name__}.{subpackage}").__path__
        )
        if not module.name.startswith("_")
        for component in bench.find_components(
            importlib.import_module(f"{__name__}.{subpackage}.{module.name}")
        )
    ]

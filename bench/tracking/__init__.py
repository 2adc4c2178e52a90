"""Tracking of the code and resources that a result depends on, so that no cached result is stale.

Other packages import only the names below; import-linter enforces this.

- Loading a suite: `reset_if_stale`, then `read_plugin_file` or `read_local_module`, then
  `install_modules`. Plugin code is imported inside `track_imports`.
- Running a task: `isolate_modules` and `track_task`, to which components report through the
  `record_` functions. An in-process run wraps its tasks in `restore_imports`.
- Reusing a result: `ChangeDetector` compares its `Dependency` records with the current state.
- Building a cache key: `find_source`, `find_imported_modules`, `get_loaded_revision` and the
  `compute_` functions.
"""

from bench.tracking.dependencies import (
    IN_PROCESS_DEPENDENCY,
    ChangeDetector,
    track_imports,
    track_task,
)
from bench.tracking.imports import find_imported_modules, get_top_level_name
from bench.tracking.local_modules import (
    LocalModule,
    install_modules,
    isolate_modules,
    read_local_module,
    read_plugin_file,
    reset_if_stale,
    restore_imports,
)
from bench.tracking.paths import BUILTIN_PACKAGES, is_library_path, is_third_party_path
from bench.tracking.sources import (
    compute_package_digest,
    compute_source_digest,
    find_source,
    get_loaded_revision,
)
from bench.tracking.tracker import (
    Dependency,
    compute_state,
    record_plugin,
    record_subprocess,
    record_third_party_code,
)

__all__ = [
    "BUILTIN_PACKAGES",
    "IN_PROCESS_DEPENDENCY",
    "ChangeDetector",
    "Dependency",
    "LocalModule",
    "compute_package_digest",
    "compute_source_digest",
    "compute_state",
    "find_imported_modules",
    "find_source",
    "get_loaded_revision",
    "get_top_level_name",
    "install_modules",
    "is_library_path",
    "is_third_party_path",
    "isolate_modules",
    "read_local_module",
    "read_plugin_file",
    "record_plugin",
    "record_subprocess",
    "record_third_party_code",
    "reset_if_stale",
    "restore_imports",
    "track_imports",
    "track_task",
]

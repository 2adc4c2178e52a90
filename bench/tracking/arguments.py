"""Observation of the paths that a plugin passes to libraries.

A compiled library, such as a Parquet reader, opens files without raising an audit event. It must
receive the path from the plugin, though, and `sys.monitoring` reports those calls.
"""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

MAX_PATH_LENGTH = 4096
MAX_CONTAINER_DEPTH = 2
MAX_CONTAINER_ITEMS = 1000
# The identifiers that CPython reserves for no debugger, coverage tool, profiler or optimizer.
_TOOL_IDS = (3, 4)
_QUOTED_TEXT_PATTERN = re.compile(r"""['"]([^'"\n]+)['"]""")


class ArgumentMonitor:
    """A collector of the strings and paths in the arguments of a plugin's calls.

    Python reports every argument of a Python function, but only the first of a compiled one. For a
    compiled function, the caller's local variables are collected too.
    """

    def __init__(self, is_plugin_frame: Callable[[FrameType], bool]) -> None:
        self.texts: set[str] = set()
        """Strings that may name a file, a directory or a glob pattern."""
        self._is_plugin_frame = is_plugin_frame
        self._callee_codes: set[CodeType] = set()
        self._tool_id: int | None = None

    def start_monitoring(self) -> None:
        """Observe calls until `stop_monitoring`. A repeated call has no effect."""
        if self._tool_id is not None:
            return
        monitoring = sys.monitoring
        self._tool_id = next((id_ for id_ in _TOOL_IDS if not monitoring.get_tool(id_)), None)
        if self._tool_id is not None:
            monitoring.use_tool_id(self._tool_id, "augbench")
            monitoring.register_callback(self._tool_id, monitoring.events.CALL, self._on_call)
            monitoring.register_callback(self._tool_id, monitoring.events.PY_START, self._on_start)
            monitoring.set_events(self._tool_id, monitoring.events.CALL)

    def stop_monitoring(self) -> None:
        """Remove all events and callbacks."""
        if self._tool_id is not None:
            sys.monitoring.set_events(self._tool_id, 0)
            for code in self._callee_codes:
                sys.monitoring.set_local_events(self._tool_id, code, 0)
            sys.monitoring.free_tool_id(self._tool_id)
            self._tool_id = None

    def _on_call(self, _code: CodeType, _offset: int, callee: Any, first_argument: Any) -> Any:
        """Collect one call's arguments, or disable a call site that passes no path."""
        caller = sys._getframe(1)
        if self._tool_id is None or not self._is_plugin_frame(caller):
            return sys.monitoring.DISABLE
        function = (
            inspect.getattr_static(callee, "__init__") if isinstance(callee, type) else callee
        )
        function = function.__func__ if inspect.ismethod(function) else function
        if inspect.isfunction(function):
            if _is_standard_library(function) or function.__globals__ is caller.f_globals:
                return sys.monitoring.DISABLE  # The audit hook or this callback sees its reads.
            if function.__code__ not in self._callee_codes:
                self._callee_codes.add(function.__code__)
                start_event = sys.monitoring.events.PY_START
                sys.monitoring.set_local_events(self._tool_id, function.__code__, start_event)
            return None
        if _is_standard_library(callee):
            # `str(path)` may be an argument that is not reported. A directory may be for sys.path.
            if isinstance(first_argument, os.PathLike) and _may_name_file(first_argument):
                self._collect_texts([first_argument])
                return None
            return sys.monitoring.DISABLE
        self._collect_texts(filter(_may_name_file, list(caller.f_locals.values())))
        return None if self._collect_texts([first_argument]) else sys.monitoring.DISABLE

    def _on_start(self, _code: CodeType, _offset: int) -> None:
        frame = sys._getframe(1)
        if frame.f_back and self._is_plugin_frame(frame.f_back):
            self._collect_texts(frame.f_locals.values())

    def _collect_texts(self, values: Iterable[Any], depth: int = MAX_CONTAINER_DEPTH) -> bool:
        """Add the strings and paths in `values` to `texts`, and return whether there were any."""
        has_text = False
        for value in values:
            if isinstance(value, str | os.PathLike):
                has_text = True
                if len(text := os.fsdecode(value)) <= MAX_PATH_LENGTH:
                    # An SQL query contains its paths in quotes.
                    self.texts.update([text, *_QUOTED_TEXT_PATTERN.findall(text)])
            elif depth and type(value) in (list, tuple, dict) and len(value) <= MAX_CONTAINER_ITEMS:
                items = value.values() if isinstance(value, dict) else value
                has_text |= self._collect_texts(items, depth - 1)
        return has_text


def _may_name_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and not os.path.isdir(value)  # noqa: PTH112


def _is_standard_library(callee: Any) -> bool:
    owner = getattr(callee, "__objclass__", callee)
    return str(getattr(owner, "__module__", "")).partition(".")[0] in sys.stdlib_module_names

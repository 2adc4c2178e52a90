"""Static analysis of the imports of source code."""

import ast
import sys
from importlib.util import resolve_name


def find_imported_modules(tree: ast.AST, package: str) -> set[str]:
    """Return the dotted names outside the standard library that `tree` imports.

    `from a import b` yields both `a` and `a.b`. Relative imports are resolved against `package`.
    """
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")):
            if node.level and not package:
                continue
            module_name = resolve_name("." * node.level + (node.module or ""), package)
            names.update([module_name, *(f"{module_name}.{alias.name}" for alias in node.names)])
    return {name for name in names if get_top_level_name(name) not in sys.stdlib_module_names}


def get_top_level_name(name: str) -> str:
    """Return the first component of a dotted name."""
    return name.partition(".")[0]

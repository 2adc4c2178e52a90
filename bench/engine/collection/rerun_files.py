"""The files that reproduce a run: `suite.yaml` and `requirements.txt`."""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from ruamel.yaml import YAML

from bench.components.adapters.estimator import get_source_class
from bench.components.base import Component
from bench.components.imports import get_signature_parameters
from bench.suite.document import SuiteDocument
from bench.suite.experiment import Experiment
from bench.suite.extends import get_portable_content
from bench.suite.inline_data import get_target_name, is_feature_target_pair
from bench.text import format_list, sanitize_line

_ANALYSIS_PACKAGES = ("numpy", "pandas", "scikit-learn", "scipy")
_SUITE_HEADER = (
    "# The suite that made this folder. To run it again: bench run suite.yaml --out DIR\n"
)


def write_rerun_files(
    document: SuiteDocument,
    experiment: Experiment,
    versions: Mapping[str, str],
    output_directory: Path,
    staging_directory: Path,
) -> None:
    """Write both files to `staging_directory`, with paths relative to `output_directory`."""
    (staging_directory / "suite.yaml").write_text(
        format_suite(document, experiment, output_directory), "utf-8", newline="\n"
    )
    (staging_directory / "requirements.txt").write_text(
        format_requirements(versions), "utf-8", newline="\n"
    )


def format_suite(document: SuiteDocument, experiment: Experiment, output_directory: Path) -> str:
    """Return the suite as one YAML document, with paths relative to `output_directory`."""
    converter = _YamlConverter(document.directory)
    suite_data = converter.convert_value(get_portable_content(document))
    leading_keys = {"name": experiment.name}
    if not document.is_shipped:
        leading_keys["folder"] = _to_relative_path(document.directory, output_directory)
    yaml = YAML(typ="safe", pure=True)
    buffer = io.StringIO()
    yaml.default_flow_style = None
    yaml.width = 100
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(sequence=4, offset=2)
    yaml.dump(
        leading_keys
        | {key: value for key, value in suite_data.items() if key not in ("name", "folder")},
        buffer,
    )
    if not converter.omitted_values:
        return _SUITE_HEADER + buffer.getvalue()
    omitted_text = sanitize_line(format_list(converter.omitted_values, max_count=None))
    return (
        f"{_SUITE_HEADER}# It was given from Python. "
        f"First supply {omitted_text}.\n{buffer.getvalue()}"
    )


def format_requirements(versions: Mapping[str, str]) -> str:
    """Return pinned requirements, listing source installs as comments: pip cannot fetch them."""
    lines = [f"# Python {versions['python']}"]
    for name in sorted({*versions, *_ANALYSIS_PACKAGES} - {"python"}, key=str.lower):
        with suppress(PackageNotFoundError):
            package = distribution(name)
            # On PyPI, this name may belong to an unrelated package.
            if name == "augbench" or _is_source_install(package.read_text("direct_url.json")):
                lines.insert(1, f"# {name} {package.version}: install it from its own source")
            else:
                lines.append(f"{name}=={package.version}")
    return "\n".join(lines) + "\n"


def _is_source_install(origin: str | None) -> bool:
    # conda packages record their build directory as the origin.
    return origin is not None and not any(
        marker in origin for marker in ("conda", "/bld/", "croot")
    )


class _YamlConverter:
    """A converter of Python suite values to YAML types that records unserializable values."""

    def __init__(self, base_directory: Path) -> None:
        self.base_directory = base_directory
        self.omitted_values: list[str] = []

    def convert_value(self, value: Any) -> Any:
        """Return `value` as YAML types, or a placeholder if it cannot be serialized."""
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, Path):
            return (
                _to_relative_path(value, self.base_directory)
                if value.is_absolute()
                else value.as_posix()
            )
        if isinstance(value, BaseModel) and not isinstance(value, Component):
            return self.convert_value(_get_explicit_fields(value))
        if isinstance(value, Mapping):
            return self._convert_mapping(dict(value))
        if isinstance(value, list | tuple | range | set):
            return [self.convert_value(item) for item in value]
        if isinstance(value, type | Component) or hasattr(value, "get_params"):
            return self._convert_mapping({"use": value})
        if type(value).__module__ in ("builtins", "datetime") and not callable(value):
            return value
        if hasattr(value, "pattern"):
            return value.pattern
        self.omitted_values.append(f"the {type(value).__name__}")
        return f"<{type(value).__name__}>"

    def _convert_mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        is_pair = is_feature_target_pair(mapping.get("data"))
        if is_pair:
            mapping["target"] = get_target_name(mapping["data"][1], mapping.get("target"))
        if is_pair or hasattr(mapping.get("data"), "columns"):
            mapping = {"path": f"{mapping.get('label') or 'data'}.csv"} | mapping
            del mapping["data"]
            self.omitted_values.append(f"the table as {mapping['path']}")
        if not isinstance(use := mapping.get("use"), str | None):
            mapping["use"] = self._resolve_class_name(get_source_class(use))
            if params := _get_explicit_params(use) | mapping.get("params", {}):
                mapping["params"] = params
        return {self.convert_value(key): self.convert_value(item) for key, item in mapping.items()}

    def _resolve_class_name(self, cls: type) -> str:
        """Return the registered name or public import path of `cls`."""
        public_parts = [part for part in cls.__module__.split(".") if not part.startswith("_")]
        if cls.__module__.startswith("bench_plugins.") and hasattr(cls, "name"):
            return str(cls.name)
        if cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
            self.omitted_values.append(f"{cls.__name__} in a module called my_code")
            return f"my_code.{cls.__name__}"
        with suppress(ImportError, ValueError):
            if (
                getattr(__import__(".".join(public_parts), fromlist=["_"]), cls.__name__, None)
                is cls
            ):
                return ".".join([*public_parts, cls.__name__])
        return f"{cls.__module__}.{cls.__name__}"


def _get_explicit_params(source: Any) -> dict[str, Any]:
    if isinstance(source, type):
        return {}
    if isinstance(source, Component):
        return {name: value for name, value in source if name in source.model_fields_set}
    if not hasattr(source, "get_params"):
        return {}
    defaults = {
        key: parameter.default for key, parameter in get_signature_parameters(type(source)).items()
    }
    return {
        name: value
        for name, value in source.get_params(deep=False).items()
        if repr(value) != repr(defaults.get(name))
    }


def _get_explicit_fields(model: BaseModel) -> dict[str, Any]:
    fields = type(model).model_fields
    return {
        fields[key].alias or key: value for key, value in model if key in model.model_fields_set
    }


def _to_relative_path(path: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()

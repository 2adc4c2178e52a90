"""Parsing of a suite's YAML, with the line number of each setting."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from bench.errors import ErrorPath, InputError, format_suggestion
from bench.suite.errors import merge_errors

MAX_SUITE_BYTES = 256_000
MAX_NESTING_DEPTH = 20
MAX_VALUE_COUNT = 100_000
_DATASET_KEYS = ("datasets", "dataset_defaults")
_LABEL_KEYS = ("positive", "order", "classes", "drop_classes", "missing", "recode", "keep")
_WHITESPACE_HINTS = {
    b"\t": " Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}".encode(): " There is a no-break space here; type a plain one.",
}


@dataclass(frozen=True)
class SuiteDocument:
    """The unvalidated content of a suite, with its file and YAML node tree if it has them."""

    content: Any
    path: Path | None = None
    root: Node | None = None

    @property
    def directory(self) -> Path:
        """The directory that the suite's paths are relative to."""
        settings = self.content if isinstance(self.content, dict) else {}
        configured_directory = settings.get("folder") or getattr(self.content, "folder", None) or ""
        relative_path = Path(str(configured_directory).replace("\\", "/")).expanduser()
        return ((self.path.parent if self.path else Path()) / relative_path).absolute()

    @property
    def is_shipped(self) -> bool:
        """Whether the suite is one of those installed with augbench."""
        return self.directory.resolve() == Path(str(files("bench_suites"))).resolve()

    @property
    def command_argument(self) -> str:
        """The argument that names the suite in a command; never absolute, as reports show it."""
        if self.path is None:
            return ""
        path = self.path.resolve()
        if self.is_shipped:
            return path.stem
        return path.relative_to(Path.cwd()).as_posix() if Path.cwd() in path.parents else path.name

    def locate_errors(self) -> AbstractContextManager[None]:
        """Return a context manager that merges the block's errors, adding file and line numbers."""
        return merge_errors(self._format_location)

    def _format_location(self, error_path: ErrorPath) -> str:
        """Return "path:line" for `error_path`, or its dotted form if there is no YAML source."""
        if self.root is None:
            return ".".join(map(str, error_path)) or str(self.path or "suite")
        node = self.root
        line_index = self.root.start_mark.line
        for segment in error_path:
            if (
                isinstance(node, SequenceNode)
                and isinstance(segment, int)
                and segment < len(node.value)
            ):
                node = node.value[segment]
                line_index = node.start_mark.line
            elif isinstance(node, MappingNode):
                for name, value in node.value:
                    if name.value == str(segment):
                        node = value
                        line_index = name.start_mark.line
                        break
        return f"{self.path}:{line_index + 1}"


def read_document(name: str | Path) -> SuiteDocument:
    """Parse a suite file, given its path or the name of a shipped suite.

    Raises:
        InputError: The file is missing, unreadable, too large or not valid YAML.
    """
    path = _find_suite_file(Path(name))
    try:
        if path.stat().st_size > MAX_SUITE_BYTES:
            raise InputError(
                f"{path}: a suite may be at most {MAX_SUITE_BYTES:,} bytes. Is it a table?"
            )
        text = path.read_bytes()
        _validate_size(text, path)
        yaml = YAML(typ="safe", pure=True)
        root = yaml.compose(text)
        for name, value in root.value if isinstance(root, MappingNode) else ():
            if name.value in _DATASET_KEYS:
                _mark_labels_as_strings(value)
        return SuiteDocument(root and yaml.constructor.construct_document(root), path, root)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ReaderError as error:
        raise InputError(f"{path}: not text at byte {error.position}. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        line_number = (error.problem_mark or error.context_mark).line + 1
        nearby_lines = b"".join(text.splitlines()[max(line_number - 2, 0) : line_number])
        hint = "".join(
            remedy for character, remedy in _WHITESPACE_HINTS.items() if character in nearby_lines
        )
        cause = " ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path}:{line_number}: not valid YAML: {cause}.{hint}") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None


def parse_settings(pairs: list[str]) -> dict[str, Any]:
    """Parse `KEY=YAML` command-line arguments. A key may be a dotted path."""
    settings = {}
    for pair in pairs:
        key, separator, value = pair.partition("=")
        if not separator:
            raise InputError(f"expected KEY=VALUE, not {pair!r}.")
        try:
            _validate_size(value.encode(), key)
            yaml = YAML(typ="safe", pure=True)
            segments = key.strip().split(".")
            is_dataset_key = segments[0] in (*_DATASET_KEYS, *_LABEL_KEYS)
            if (node := yaml.compose(value)) is not None and is_dataset_key:
                _mark_labels_as_strings(node, not set(segments).isdisjoint(_LABEL_KEYS))
            settings[key.strip()] = node and yaml.constructor.construct_document(node)
        except YAMLError, ValueError, TypeError:
            raise InputError(f"the value of {key} is not valid YAML: {value}") from None
    return settings


def _mark_labels_as_strings(node: Node, is_label: bool = False) -> None:
    """Retag numeric labels as strings, since YAML would parse 250.10 as 250.1 and 007 as 7."""
    if isinstance(node, MappingNode):
        for name, value in node.value:
            _mark_labels_as_strings(name, is_label)
            _mark_labels_as_strings(value, is_label or name.value in _LABEL_KEYS)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _mark_labels_as_strings(item, is_label)
    elif is_label and str(node.tag).endswith((":int", ":float")):
        node.tag = "tag:yaml.org,2002:str"


def _find_suite_file(path: Path) -> Path:
    if path.is_file():
        return path
    shipped_paths = {
        Path(file.name).stem: Path(str(file))
        for file in files("bench_suites").iterdir()
        if file.name.endswith(".yaml")
    }
    for name, file in shipped_paths.items():
        if path in (Path(name), Path("suites", file.name)):
            return file
    sibling_paths = [str(file) for file in path.parent.glob("*.y*ml")]
    hint = format_suggestion(path, [*sibling_paths, *shipped_paths])
    raise InputError(f"{path}: no such suite.{hint} Shipped: {', '.join(sorted(shipped_paths))}.")


def _validate_size(text: bytes, path: Path | str) -> None:
    """Limit depth and value count from parser events, since aliases can expand exponentially."""
    value_count = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            value_count += 1
        elif isinstance(event, CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            anchor_sizes[anchor] = value_count - start_count
        elif isinstance(event, AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            value_count += MAX_VALUE_COUNT if is_recursive else anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, ScalarEvent):
            value_count += 1
        location = f"{path}:{event.start_mark.line + 1}"
        if len(open_collections) > MAX_NESTING_DEPTH:
            raise InputError(f"{location}: a suite may be nested at most {MAX_NESTING_DEPTH} deep.")
        if value_count > MAX_VALUE_COUNT:
            raise InputError(
                f"{location}: a suite is limited to {MAX_VALUE_COUNT:,} values, aliases expanded."
            )

"""The suite's table options, resolved to the table's column names."""

from collections.abc import Iterable, Iterator, Mapping

from bench.data.options import TableOptions
from bench.data.parsing.names import expand_wildcard, format_quoted_list, lookup_name, resolve_name
from bench.data.raw_table import RawTable
from bench.data.schema import ColumnSchema
from bench.errors import ErrorPath, InputError

_COLUMN_LIST_KEYS = ("features", "drop", "allow", "numeric", "categorical", "case_sensitive")
_COLUMN_MAPPING_KEYS = ("missing", "recode", "plausible")


class ColumnOptions:
    """Per-column options with names and wildcards resolved.

    Unknown names are ignored until `validate_column_names`, since a dataset may derive them.
    """

    def __init__(self, options: TableOptions, column_names: list[str]) -> None:
        self.options = options
        self._column_names = dict.fromkeys(column_names)
        self.target = options.target and self.resolve_column_name(options.target)
        self.test_column = (
            options.test and options.test.by and self.resolve_column_name(options.test.by)
        )
        self.group_columns = {self.resolve_column_name(key.column) for key in options.group_keys}
        self.columns_by_option = {
            key: self._expand_patterns(getattr(options, key) or ()) for key in _COLUMN_LIST_KEYS
        }
        self.extractions = {
            name: extraction.model_copy(
                update={"column": self.resolve_column_name(extraction.column)}
            )
            for name, extraction in options.extract.items()
        }
        self.extraction_sources = {extraction.column for extraction in self.extractions.values()}
        # A wildcard such as "*" does not make a subject identifier a feature.
        feature_names = [*(options.features or ()), *options.numeric, *options.categorical]
        self.explicit_features = {
            *map(self.resolve_column_name, feature_names),
            *self.columns_by_option["allow"],
        }
        subgroups = [name for name, _ in options.subgroup_cuts]
        self.selector_columns = {
            *map(self.resolve_column_name, [*options.keep, *subgroups]),
            self.test_column,
        }
        """Columns whose values select rows, through `keep`, `subgroups` or `test.by`."""
        missing = options.missing if isinstance(options.missing, dict) else {"*": options.missing}
        self._missing = self._group_by_column(missing)
        self._recode = self._group_by_column(options.recode)
        self._plausible = self._group_by_column(options.plausible)

    def resolve_column_name(self, name: str) -> str:
        """Return the table's spelling of `name`, or `name` itself if no column matches."""
        return lookup_name(name, self._column_names) or name

    def is_dropped(self, name: str) -> bool:
        """Return whether `features` or `drop` excludes the column."""
        is_unlisted = (
            self.options.features is not None and name not in self.columns_by_option["features"]
        )
        return is_unlisted or name in self.columns_by_option["drop"]

    def list_column_names(self, raw_table: RawTable) -> list[str]:
        """Validate `extract`, and return the file's columns followed by the extracted ones."""
        for name, extraction in self.extractions.items():
            resolve_name(extraction.column, raw_table.columns, ("extract", name, "column"))
            if name in raw_table.columns:
                message = f"the table has a column {name!r} already. Give the new one another name."
                raise InputError(message, ("extract", name))
        return list(self._column_names)

    def build_column_schema(self, name: str) -> ColumnSchema:
        """Build a column schema that contains only the rules that the suite specifies."""
        return ColumnSchema(
            name=name,
            allowed=name in self.columns_by_option["allow"] or not self.options.checks,
            extract=self.extractions.get(name),
            recode={
                old_value: new_value
                for mapping in self._recode.get(name, ())
                for old_value, new_value in mapping.items()
            },
            missing=[code for codes in self._missing.get(name, ()) for code in codes],
            plausible=self._plausible.get(name, [None])[-1],
            decimal=self.options.decimal or ".",
            case_sensitive=name in self.columns_by_option["case_sensitive"],
        )

    def validate_column_names(self) -> None:
        """Raise `InputError` if an option names an unknown column or options conflict."""
        for name, error_path, allows_wildcard in self._iter_column_references():
            if not (allows_wildcard and expand_wildcard(name, self._column_names)):
                resolve_name(name, self._column_names, error_path)
        if conflicting_columns := sorted(
            self.columns_by_option["numeric"] & self.columns_by_option["categorical"]
        ):
            raise InputError(
                f"{format_quoted_list(conflicting_columns)} cannot be numeric and categorical.",
                ("numeric",),
            )
        for key, names in {
            "drop": map(self.resolve_column_name, self.options.drop),
            "group": self.group_columns,
            "test": [self.test_column],
            "subgroups": [self.resolve_column_name(name) for name, _ in self.options.subgroup_cuts],
        }.items():
            if self.target and self.target in names:
                raise InputError(f"the target {self.target!r} cannot be under `{key}`.", (key,))

    def _iter_column_references(self) -> Iterator[tuple[str, ErrorPath, bool]]:
        """Yield each referenced column name, its error path, and whether * is allowed."""
        options = self.options
        if options.target is not None:
            yield options.target, ("target",), False
        for key in _COLUMN_LIST_KEYS:
            yield from (
                (name, (key, index), True) for index, name in enumerate(getattr(options, key) or ())
            )
        for key in _COLUMN_MAPPING_KEYS:
            if isinstance(by_column := getattr(options, key), dict):
                yield from ((name, (key, name), True) for name in by_column)
        yield from ((key.column, ("group",), False) for key in options.group_keys)
        yield from ((name, ("keep", name), False) for name in options.keep)
        yield from ((name, ("subgroups",), False) for name, _ in options.subgroup_cuts)
        if options.test and options.test.by:
            yield options.test.by, ("test", "by"), False

    def _expand_patterns(self, patterns: Iterable[str]) -> set[str]:
        return {
            name for pattern in patterns for name in expand_wildcard(pattern, self._column_names)
        }

    def _group_by_column[T](self, values_by_pattern: Mapping[str, T]) -> dict[str, list[T]]:
        values_by_column: dict[str, list[T]] = {}
        for pattern, value in values_by_pattern.items():
            for name in expand_wildcard(pattern, self._column_names) if value else ():
                values_by_column.setdefault(name, []).append(value)
        return values_by_column

"""A generator that runs an external program."""

import difflib
import math
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, override

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PrivateAttr

import bench

PLACEHOLDER_NAMES = ("train", "out", "rows", "seed", "target", "categories")
PLACEHOLDER = re.compile(rf"\{{({'|'.join(PLACEHOLDER_NAMES)})\}}")
MAX_PREFETCH_ROWS = 20_000


def _coerce_argument(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        raise ValueError(f'put quotes around "{{{next(iter(value))}}}"')
    return str(value) if type(value) in (int, float) else value


class Command(bench.TableGenerator):
    """Run a program that reads training rows from a CSV file and writes new rows to another."""

    name = "command"
    short_name = "External program"
    typical_seconds = 2.0
    rare_class_advice = "Let the program make every class, in about its real share."

    run: list[Annotated[str, BeforeValidator(_coerce_argument)]] = Field(
        min_length=1,
        description="The program and its arguments, with {train}, {out}, {rows} and {seed}.",
    )
    files: list[Path] | None = Field(
        None,
        description="Other files or folders that it reads. Its results are cached only if set.",
    )
    outside: bool = Field(False, description="Whether its rows come from outside the table.")
    _working_directory: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    @override
    def outside_rows(self) -> bool:  # type: ignore[override]
        return self.outside

    def resolve_paths(self, directory: Path) -> Self:
        """Return a copy whose `files`, and so its cache key, include the files that `run` names."""
        resolved = self.model_copy(update={"files": self._list_input_paths(directory)})
        resolved._working_directory = directory.absolute()
        return resolved

    def _list_input_paths(self, directory: Path) -> list[Path] | None:
        if self.files is None:
            return None
        arguments = [
            part
            for argument in self.run[1:]
            for part in {argument, argument.partition("=")[2]}
            if part
        ]
        referenced_paths = [
            directory / argument
            for argument in sorted(arguments)
            if _is_existing_path(directory / argument)
        ]
        program_paths = (
            [program_path] if (program_path := _find_program(self.run[0], directory)) else []
        )
        files = [path.absolute() for path in (*self.files, *program_paths, *referenced_paths)]
        return list(dict.fromkeys(files))

    @override
    def check(self) -> None:
        if not _find_program(self.run[0], self._working_directory):
            raise bench.InputError(
                f"cannot find the program {self.run[0]!r}. `run` is a list: the program, then each "
                "argument. No shell reads it.",
                key=("run", 0),
            )
        if not any("{out}" in argument for argument in self.run):
            message = '`run` needs "{out}": the CSV file that the program is to write.'
            raise bench.InputError(message, key=("run",))
        for argument_index, argument in enumerate(self.run):
            # Braces may be the program's syntax, so only a close match is reported as a typo.
            for name in set(re.findall(r"\{(\w+)\}", argument)) - set(PLACEHOLDER_NAMES):
                if close_matches := difflib.get_close_matches(
                    name.lower(), PLACEHOLDER_NAMES, 1, 0.75
                ):
                    message = (
                        f"nothing is filled in for {{{name}}}. Did you mean {close_matches[0]!r}?"
                    )
                    raise bench.InputError(message, key=("run", argument_index))
        if missing_paths := [path for path in self.files or () if not path.exists()]:
            raise bench.InputError(
                f"there is no file or folder {missing_paths[0]}.", key=("files",)
            )

    @override
    def get_settings(self) -> dict[str, Any]:
        # Results may be shared, so absolute paths are reduced to file names.
        arguments = [
            Path(argument).name if Path(argument).is_absolute() else argument
            for argument in self.run
        ]
        return {"run": arguments}

    @override
    def get_explicit_setting_names(self) -> set[str]:
        return set()

    @override
    def describe(self, shape: bench.TableShape) -> str:
        arguments = [
            argument for argument in self.get_settings()["run"] if not PLACEHOLDER.search(argument)
        ]
        return f"an external program ({' '.join(arguments)})"

    def rows_in_advance(self, counts: Mapping[str, int]) -> int:
        """Return enough rows to balance the classes, since each call refits the external model."""
        row_count = sum(counts.values())
        class_sizes = counts.values()
        return min(
            math.ceil(1.5 * row_count * max(class_sizes) / min(class_sizes)) + 500,
            MAX_PREFETCH_ROWS,
        )

    @override
    def fit_table(self, table: pd.DataFrame, target: str, seed: int) -> Any:
        def sample(n: int, rng: np.random.Generator) -> pd.DataFrame:
            with bench.open_workspace(has_declared_inputs=self.files is not None) as workspace:
                paths = {name: workspace.directory / f"{name}.csv" for name in ("train", "out")}
                paths["categories"] = workspace.directory / "categories.txt"
                table.to_csv(paths["train"], index=False)
                categories = "".join(f"{name}\n" for name in table.select_dtypes("category"))
                paths["categories"].write_text(categories, encoding="utf-8")
                values = {**paths, "rows": n, "seed": rng.integers(2**31 - 1), "target": target}
                arguments = [
                    PLACEHOLDER.sub(lambda match: str(values[match[1]]), argument)
                    for argument in self.run
                ]
                program = _find_program(arguments[0], self._working_directory) or arguments[0]
                workspace.run_program([str(program), *arguments[1:]], cwd=self._working_directory)
                return _read_output(paths["out"], table)

        return sample


def _read_output(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if not path.is_file():
        raise bench.TaskError("the program wrote no file to {out}")
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    # R writes row names as a first, unnamed column, and rewrites names unless told not to.
    if rows.columns[0] == "Unnamed: 0" and rows.shape[1] == table.shape[1] + 1:
        rows = rows.iloc[:, 1:]
    normalized_names = [
        [re.sub(r"[\W_]|^X(?=[\W\d_])", "", name) for name in frame] for frame in (rows, table)
    ]
    if set(rows.columns) != set(table.columns) and normalized_names[0] == normalized_names[1]:
        rows = rows.set_axis(table.columns, axis=1)
    for name in rows.columns.intersection(table.columns):
        levels = getattr(table[name].dtype, "categories", ())
        rows[name] = rows[name].mask(rows[name].isin({"", "NA"} - set(levels)))
    return rows


def _find_program(name: str, directory: Path) -> Path | None:
    program_path = shutil.which(directory.absolute() / name if Path(name).name != name else name)
    return Path(program_path).absolute() if program_path else None


def _is_existing_path(path: Path) -> bool:
    try:
        return path.exists()
    except OSError, ValueError:  # An inline script can exceed the file name length limit.
        return False

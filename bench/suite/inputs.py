"""The files that a suite reads, which no output may replace."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from bench.components.base import Component
from bench.suite.document import SuiteDocument
from bench.suite.experiment import Experiment
from bench.suite.extends import iter_ancestors

# Importing `bench.results.serialization` for this name would import pandas.
_MANIFEST_FILE_NAME = "manifest.json"


def list_input_paths(document: SuiteDocument, experiment: Experiment) -> set[Path]:
    """Return the suite files, datasets, plugin files and the paths in components' parameters."""
    components = [
        [dataset.component for dataset in experiment.datasets],
        [
            step.augmenter
            for method in experiment.methods
            for candidate in method.candidates
            for step in candidate.steps
        ],
        [
            candidate.classifier
            for classifier in experiment.classifiers
            for candidate in classifier.candidates
        ],
        experiment.plugin_metrics,
    ]
    validations = [dataset.data.validation for dataset in experiment.datasets]
    reference_directory = find_reference_directory(experiment)
    paths = {
        reference_directory and reference_directory / _MANIFEST_FILE_NAME,
        *(suite.path for suite in (document, *iter_ancestors(document))),
        *(dataset.path for dataset in experiment.datasets),
        *(validation.path for validation in validations if validation),
        *(Path(module.path) for module in experiment.local_modules),
        *_iter_parameter_paths(components, experiment.directory),
    }
    # A parameter that names the project's directory does not make every output an input.
    project_directory = experiment.directory.resolve()
    return {path for path in paths if path and not project_directory.is_relative_to(path.resolve())}


def find_reference_directory(experiment: Experiment) -> Path | None:
    """Return the directory of `reference`: a local results directory, or else a shipped one."""
    if (name := experiment.suite.reference) is None:
        return None
    local_directory = experiment.directory / Path(str(name).replace("\\", "/")).expanduser()
    shipped_directory = Path(str(files("bench_suites")), "references", name.name)
    is_shipped = str(name) == name.stem and (shipped_directory / _MANIFEST_FILE_NAME).is_file()
    is_local = (local_directory / _MANIFEST_FILE_NAME).is_file()
    return shipped_directory if is_shipped and not is_local else local_directory


def _iter_parameter_paths(value: Any, directory: Path) -> Iterator[Path]:
    """Yield the paths in `value`, and the files in `directory` that its strings name."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, str):
        paths = (directory / text for text in (value, value.partition("=")[2]))
        yield from filter(Path.is_file, paths)
    elif isinstance(value, Component | dict | list | tuple):
        for item in dict(value).values() if isinstance(value, Component | dict) else value:
            yield from _iter_parameter_paths(item, directory)

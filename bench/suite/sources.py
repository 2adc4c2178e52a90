"""Loading of the source cohorts that a suite's augmenters name, for each dataset."""

from dataclasses import replace
from itertools import product

from bench.components.source_augmenter import SourceAugmenter
from bench.errors import InputError
from bench.suite.errors import ErrorCollector
from bench.suite.experiment import Experiment, LoadedDataset


def attach_sources(experiment: Experiment) -> Experiment:
    """Return `experiment` with each source, and its warnings, attached to each dataset.

    Raises:
        ExceptionGroup: One `InputError` for each source that is invalid for a dataset.
    """
    collector = ErrorCollector()
    datasets = list(experiment.datasets)
    for method, index in product(experiment.methods, range(len(datasets))):
        for step_index, augmenter in method.source_steps:
            step_path = ("chain", step_index) if method.steps[1:] else ()
            with collector.collect_errors("augmenters", method.entry_index, *step_path):
                if augmenter.source_key not in datasets[index].sources:
                    datasets[index] = _attach_source(datasets[index], augmenter, method.label)
    collector.raise_errors()
    return replace(experiment, datasets=datasets)


def _attach_source(
    dataset: LoadedDataset, augmenter: SourceAugmenter, method_label: str
) -> LoadedDataset:
    from bench.data.new_rows.source import read_source

    try:
        augmenter.validate_source()
        source = read_source(dataset.data, augmenter)
    except InputError as error:
        raise InputError(f"the source for {dataset.label}: {error}", error.key) from None
    except KeyError as error:  # A dataset's `derive` reads a column that the source lacks.
        message = f"the source for {dataset.label} lacks the column {error}."
        raise InputError(message, (augmenter.suite_key,)) from error
    warnings = (*dataset.data.warnings, *(f"{method_label}: {text}" for text in source.warnings))
    return replace(
        dataset,
        data=replace(dataset.data, warnings=warnings),
        sources=dataset.sources | {augmenter.source_key: source},
    )

"""Detection of the conditions that qualify the verdicts. The report only formats them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.evaluation.score_tensor import ScoreTensor, has_enough_pairs
from bench.metrics.registry import (
    METRICS,
    compute_equivalence_margin,
    get_metrics,
    is_pooled_metric,
)
from bench.quality.interpretation import find_quality_defects
from bench.results.diagnostics import (
    DiagnosticKind,
    ResultDiagnostic,
    to_diagnostic_table,
)
from bench.results.keys import CombinationKey
from bench.results.manifest import Manifest
from bench.results.model import Results
from bench.results.schema import COMBINATION_COLUMNS, FOLD_COLUMNS, METHOD_COLUMNS
from bench.stats.significance import compute_nanmean

MAX_CALIBRATION_ODDS_RATIO = 1.5
"""A larger odds ratio of mean probability to prevalence, or its inverse, is miscalibration."""
MIN_PREDICTED_POSITIVE_RATIO = 0.1
"""Below this ratio of predicted to actual positives, predictions count as all negative."""
MIN_SAMPLED_FRACTION = 0.9
"""A class that ends with less than this fraction of its requested size has a shortfall."""
MAX_CEILING_DISTANCE_MARGINS = 2
MIN_CALIBRATION_ERROR_Z = 2
MIN_EVENTS_PER_TEST_SET = 2


class _TestCounts(NamedTuple):
    """The test rows of one combination, summed over splits."""

    row_count: int
    event_count: int
    predicted_event_count: int


def compute_diagnostics_table(results: Results, tensor: ScoreTensor) -> pd.DataFrame:
    """Detect every diagnostic of `results`, whose scores are in `tensor`."""
    manifest = results.manifest
    test_counts = _count_test_rows(results.confusion, manifest)
    return to_diagnostic_table(
        [
            *_detect_no_positive_predictions(tensor, test_counts),
            *_detect_small_samples(results.sample_size),
            *_detect_ceiling_effects(tensor),
            *_detect_miscalibration(tensor, test_counts, _average_sites(results)),
            *_detect_subgroup_miscalibration(results.estimates),
            *_detect_sampling_shortfalls(results.augmentation),
            *_detect_unchanged_training_sets(results.augmentation),
            *_detect_quality_defects(results.quality, manifest),
            *_detect_excluded_classifiers(results.comparisons),
            *_detect_unreliable_intervals(manifest),
        ]
    )


def _count_test_rows(
    confusion: pd.DataFrame, manifest: Manifest
) -> dict[CombinationKey, _TestCounts]:
    """Sum each combination's confusion matrix, keyed by its `COMBINATION_COLUMNS`."""
    event_classes = confusion["dataset"].map(
        {dataset.label: dataset.event_class for dataset in manifest.datasets}
    )
    counts = confusion.assign(
        events=confusion["n"] * (confusion["true"] == event_classes),
        predicted_events=confusion["n"] * (confusion["predicted"] == event_classes),
    )
    sums = counts.groupby(COMBINATION_COLUMNS, dropna=False, sort=False)[
        ["n", "events", "predicted_events"]
    ].sum()
    return {
        CombinationKey.from_cells(key): _TestCounts(*row)
        for key, row in zip(sums.index, sums.to_numpy(int).tolist(), strict=True)
    }


def _average_sites(results: Results) -> dict[CombinationKey, tuple[float, float]]:
    """Return the prevalence and effective row count where the mean risk weights sites equally."""
    manifest = results.manifest
    event_classes = {
        dataset.label: dataset.event_class
        for dataset in manifest.datasets
        if not is_pooled_metric(METRICS["mean_risk"], dataset, manifest)
    }
    table = results.per_class[results.per_class["dataset"].isin(event_classes)]
    table = table.assign(size=table.groupby(FOLD_COLUMNS, dropna=False)["support"].transform("sum"))
    event_rows = table[table["class"] == table["dataset"].map(event_classes)]
    return {
        CombinationKey.from_cells(key): (
            (rows["support"] / rows["size"]).mean(),
            rows["fold"].nunique() / (1 / rows["size"]).mean(),
        )
        for key, rows in event_rows.groupby(COMBINATION_COLUMNS, dropna=False)
    }


def _detect_no_positive_predictions(
    tensor: ScoreTensor, test_counts: dict[CombinationKey, _TestCounts]
) -> Iterator[ResultDiagnostic]:
    """Yield the classifiers that almost never predict the positive class under the baseline."""
    for key, (row_count, event_count, predicted_count) in test_counts.items():
        diagnostic = ResultDiagnostic(DiagnosticKind.NO_POSITIVE_PREDICTIONS, *key)
        method = diagnostic.augmenter, diagnostic.amount
        if (
            method == tensor.methods[tensor.baseline_index]
            and predicted_count < MIN_PREDICTED_POSITIVE_RATIO * event_count
        ):
            yield diagnostic._replace(
                value=predicted_count / row_count, reference=event_count / row_count
            )


def _detect_small_samples(sample_size: pd.DataFrame) -> Iterator[ResultDiagnostic]:
    for row in sample_size[sample_size["rows"] < sample_size["rows_required"]].itertuples():
        yield ResultDiagnostic(
            DiagnosticKind.SMALL_SAMPLE, row.dataset, value=row.rows, reference=row.rows_required
        )


def _detect_ceiling_effects(tensor: ScoreTensor) -> Iterator[ResultDiagnostic]:
    """Yield the baselines whose primary metric is within two margins of a perfect score."""
    manifest = tensor.manifest
    metrics = get_metrics(manifest)
    baseline_means = {
        name: compute_nanmean(compute_nanmean(tensor.get_scores(name)[:, :, tensor.baseline_index]))
        for name in manifest.design.metrics
        if metrics[name].is_tested
    }
    for dataset_index, dataset in enumerate(manifest.datasets):
        scored_metrics = (
            name
            for name, means in baseline_means.items()
            if not np.isnan(means[dataset_index]).all()
        )
        if (name := next(scored_metrics, None)) is None:
            continue
        perfect_score = metrics[name].limits[bool(metrics[name].higher_is_better)]
        margin = compute_equivalence_margin(name, dataset, manifest)
        means = baseline_means[name][dataset_index]
        for size, mean in zip(tensor.training_sizes, means, strict=True):
            if abs(mean - perfect_score) <= MAX_CEILING_DISTANCE_MARGINS * margin:
                yield ResultDiagnostic(
                    DiagnosticKind.NEAR_CEILING,
                    dataset.label,
                    size,
                    *tensor.methods[tensor.baseline_index],
                    metric=name,
                    value=mean,
                    reference=perfect_score,
                )


def _is_miscalibrated(mean_risk: float, prevalence: float, row_count: float) -> bool:
    """Return whether `mean_risk` differs from `prevalence` by much, and beyond sampling error."""
    low, high = sorted([mean_risk, prevalence])
    # The variance is that under calibration, so that a subgroup without events has one too.
    standard_error = math.sqrt(max(mean_risk * (1 - mean_risk), 0) / row_count)
    return (
        high * (1 - low) > MAX_CALIBRATION_ODDS_RATIO * low * (1 - high)
        and high - low > MIN_CALIBRATION_ERROR_Z * standard_error
    )


def _detect_miscalibration(
    tensor: ScoreTensor,
    test_counts: dict[CombinationKey, _TestCounts],
    site_averages: dict[CombinationKey, tuple[float, float]],
) -> Iterator[ResultDiagnostic]:
    """Yield the combinations that are miscalibrated on all test rows."""
    mean_risks = compute_nanmean(tensor.get_scores("mean_risk"))
    for index in map(tuple, np.argwhere(~np.isnan(mean_risks)).tolist()):
        key = tensor.get_key(*index)
        mean_risk = float(mean_risks[index])
        prevalence = test_counts[key].event_count / test_counts[key].row_count
        dataset = tensor.manifest.datasets[index[0]]
        tested_count = sum(dataset.classes.values()) * dataset.design.test_fraction
        prevalence, tested_count = site_averages.get(key, (prevalence, tested_count))
        if _is_miscalibrated(mean_risk, prevalence, tested_count):
            yield ResultDiagnostic(DiagnosticKind.MISCALIBRATION, *key)._replace(
                metric="mean_risk", value=mean_risk, reference=prevalence
            )


def _detect_subgroup_miscalibration(estimates: pd.DataFrame) -> Iterator[ResultDiagnostic]:
    """Yield the miscalibrated sites and subgroups, whose errors can cancel out overall."""
    is_subgroup_risk = (estimates["metric"] == "mean_risk") & (estimates["subgroup"] != "")
    columns = [*COMBINATION_COLUMNS, "subgroup", "value", "rows", "events"]
    rows = estimates.loc[is_subgroup_risk, columns].dropna(subset=["value", "events"])
    for *key, subgroup, mean_risk, row_count, event_count in rows.to_numpy():
        prevalence = event_count / row_count
        if _is_miscalibrated(mean_risk, prevalence, row_count):
            yield ResultDiagnostic(
                DiagnosticKind.SUBGROUP_MISCALIBRATION, *CombinationKey.from_cells(key), subgroup
            )._replace(metric="mean_risk", value=mean_risk, reference=prevalence)


def _detect_sampling_shortfalls(augmentation: pd.DataFrame) -> Iterator[ResultDiagnostic]:
    """Yield every class of the methods that produced rows, but too few for some class."""
    table = augmentation.dropna(subset="requested")
    means = (
        table[["real", "requested", "produced"]]
        .astype(float)
        .groupby([table[name] for name in (*METHOD_COLUMNS, "class")], dropna=False, sort=False)
        .mean()
    )
    counts_by_method: dict[CombinationKey, dict[str, np.ndarray]] = {}
    for (*key, class_label), row in zip(means.index, means.to_numpy(), strict=True):
        counts_by_method.setdefault(CombinationKey.from_cells(key), {})[class_label] = row
    for method_key, counts_by_class in counts_by_method.items():
        real, requested, produced = np.transpose(list(counts_by_class.values()))
        final_counts = real + produced
        target_counts = real + requested
        # A method that also removes rows, such as SMOTE-ENN, is checked on proportions only.
        removes_rows = (produced < requested.clip(max=0)).any()
        scale = final_counts.sum() / target_counts.sum() if removes_rows else 1
        if produced.any() and (final_counts < MIN_SAMPLED_FRACTION * scale * target_counts).any():
            diagnostic = ResultDiagnostic(DiagnosticKind.SAMPLING_SHORTFALL, *method_key)
            for label, final_count, target_count in zip(
                counts_by_class, final_counts, target_counts, strict=True
            ):
                yield diagnostic._replace(
                    class_label=label, value=final_count, reference=target_count
                )


def _detect_unchanged_training_sets(augmentation: pd.DataFrame) -> Iterator[ResultDiagnostic]:
    """Yield the methods that changed no rows in some splits, counted over all training sizes."""
    table = augmentation.dropna(subset="requested")
    method_columns = ["dataset", "augmenter", "amount"]
    split_keys = [table[name] for name in (*method_columns, "train_rows", "seed", "fold")]
    is_nonzero = table[["requested", "produced"]] != 0
    flags = is_nonzero.groupby(split_keys, dropna=False, sort=False).any().astype(bool)
    masks = {
        DiagnosticKind.NO_ROWS_PRODUCED: flags["requested"] & ~flags["produced"],
        DiagnosticKind.NO_ROWS_REQUESTED: ~flags["requested"] & ~flags["produced"],
    }
    counts = pd.DataFrame(masks).assign(splits=1).groupby(level=method_columns, sort=False).sum()
    for (dataset, augmenter, amount), *unchanged_counts, split_count in counts.itertuples():
        for kind, count in zip(masks, unchanged_counts, strict=True):
            if count:
                yield ResultDiagnostic(
                    kind, dataset, None, augmenter, amount, value=count, reference=split_count
                )


def _detect_quality_defects(
    quality: pd.DataFrame, manifest: Manifest
) -> Iterator[ResultDiagnostic]:
    for defect in find_quality_defects(quality, manifest):
        yield ResultDiagnostic(
            DiagnosticKind.QUALITY_DEFECT,
            defect.dataset,
            defect.train_rows,
            defect.augmenter,
            metric=defect.measure,
            value=defect.value,
            reference=defect.real_value,
        )


def _detect_excluded_classifiers(comparisons: pd.DataFrame) -> Iterator[ResultDiagnostic]:
    """Yield the classifiers with too few paired splits to enter a method's primary comparison."""
    tested = comparisons[comparisons["verdict"] != ""]
    max_counts = tested.groupby([*METHOD_COLUMNS, "metric"], dropna=False)["n"].transform("max")
    is_excluded = (max_counts > 0) & ~has_enough_pairs(tested["n"], max_counts)
    rows = tested[[*COMBINATION_COLUMNS, "metric", "n"]].assign(max_n=max_counts)[is_excluded]
    for *key, metric, pair_count, max_pair_count in rows.to_numpy():
        yield ResultDiagnostic(
            DiagnosticKind.EXCLUDED_CLASSIFIER, *CombinationKey.from_cells(key)
        )._replace(metric=metric, value=pair_count, reference=max_pair_count)


def _detect_unreliable_intervals(manifest: Manifest) -> Iterator[ResultDiagnostic]:
    """Yield the datasets with a class of under two rows per test set, which has zero influence."""
    for dataset in manifest.datasets:
        test_fraction = dataset.design.test_fraction / dataset.design.splits_per_seed
        event_count = test_fraction * min(dataset.classes.values())
        if event_count < MIN_EVENTS_PER_TEST_SET and dataset.test != "none":
            yield ResultDiagnostic(
                DiagnosticKind.UNRELIABLE_INTERVALS,
                dataset.label,
                value=event_count,
                reference=MIN_EVENTS_PER_TEST_SET,
            )

"""Definitions of the quality measures, and detection of the defects that they indicate."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

    from bench.results.manifest import Manifest


class QualityMeasure(NamedTuple):
    """The title and the definition of a quality measure, as the report shows them."""

    title: str
    definition: str


QUALITY_MEASURES = {
    "column_shapes": QualityMeasure(
        "Column shapes", "How closely each column's distribution follows the real one; 1 is best."
    ),
    "pair_trends": QualityMeasure(
        "Pair trends", "How closely each pair of columns varies together as it should; 1 is best."
    ),
    "quality_score": QualityMeasure(
        "Quality score", "The mean of column shapes and pair trends; even the floor scores high."
    ),
    "detection_auc": QualityMeasure(
        "Detection AUC", "How well a model tells synthetic rows from real ones; 0.5 is best."
    ),
    "tstr_accuracy": QualityMeasure(
        "Train-on-synthetic accuracy",
        "Accuracy on real test rows of a model trained on synthetic rows alone.",
    ),
    "tstr_auc": QualityMeasure(
        "Train-on-synthetic AUC",
        "AUC on real test rows of a model trained on synthetic rows alone; 0.5 is chance.",
    ),
    "copy_share": QualityMeasure(
        "Copies", "The share of synthetic rows that equal a training row in every feature."
    ),
    "dcr_ratio": QualityMeasure(
        "Distance ratio",
        "Median distance to the closest training row, over that of held-out real rows; "
        "near 0 means near-copies.",
    ),
    "membership_auc": QualityMeasure(
        "Membership AUC",
        "How well an attack on the synthetic rows tells training rows from held-out rows; "
        "0.5 is chance.",
    ),
}

# The minimum number of synthetic rows that a fold is assessed on.
MIN_ROWS = 300
# A wider dataset is assessed on a fixed random sample of this many features.
MAX_COLUMNS = 300
# Below this AUC, the real labels are too weak a reference for a generator's labels.
MIN_REAL_AUC = 0.6
MIN_RETAINED_SIGNAL_FRACTION = 1 / 3
MIN_EXCESS_COPY_FRACTION = 0.01
MIN_DISTANCE_RATIO = 0.2
MIN_COPY_EXCESS_Z = 3
# From this fraction of duplicate real rows, a median distance of 0 does not imply memorization.
MAX_REAL_DUPLICATE_FRACTION = 0.25
# An attack succeeds if its AUC exceeds the floor's by this much, plus this many standard errors.
MIN_EXCESS_MEMBERSHIP_AUC = 0.1
MIN_MEMBERSHIP_EXCESS_Z = 2


class QualityDefect(NamedTuple):
    """A defect of one generator's rows: the measure, its value, and its value for real rows."""

    dataset: str
    train_rows: int | None
    augmenter: str
    measure: str
    value: float
    real_value: float


def find_quality_defects(quality: pd.DataFrame, manifest: Manifest) -> Iterator[QualityDefect]:
    """Yield the generators whose labels have no signal, or that memorize training rows."""
    datasets = {dataset.label: dataset for dataset in manifest.datasets}
    copying_augmenters = {method.augmenter for method in manifest.arms if method.copies_rows}
    key_columns = ["dataset", "train_rows", "augmenter"]
    table = quality.dropna(subset="value").fillna({"train_rows": 0})
    fold_counts = (
        table.drop_duplicates([*key_columns, "seed", "fold"])
        .groupby(key_columns, sort=False)
        .size()
    )
    means = table.groupby([*key_columns, "metric"])[["value", "ceiling", "floor"]].mean()
    # Test rows from another site or period raise the attack's AUC, and that of its floor.
    is_attack = means.index.get_level_values("metric") == "membership_auc"
    means["ceiling"] = means["ceiling"].mask(is_attack & (means["floor"] > 0.5), means["floor"])
    means = means[["value", "ceiling"]]
    means_by_key = dict(zip(means.index, means.to_numpy().tolist(), strict=True))
    for key, fold_count in zip(fold_counts.index, fold_counts, strict=True):
        label, training_size, augmenter = key
        measure_means = {
            name: means_by_key.get((*key, name), [math.nan] * 2) for name in QUALITY_MEASURES
        }
        failed_measures = ["tstr_auc"] if _has_lost_signal(*measure_means["tstr_auc"]) else []
        if augmenter not in copying_augmenters:
            # Additional seeds test the same real rows, so they do not add to the count.
            tested_count = (
                sum(datasets[label].classes.values()) * datasets[label].design.test_fraction
            )
            failed_measures += _detect_memorization(
                measure_means, MIN_ROWS * fold_count, tested_count
            )
        yield from (
            QualityDefect(label, int(training_size) or None, augmenter, name, *measure_means[name])
            for name in failed_measures
        )


def _has_lost_signal(synthetic_auc: float, real_auc: float) -> bool:
    return real_auc >= MIN_REAL_AUC and synthetic_auc - 0.5 < MIN_RETAINED_SIGNAL_FRACTION * (
        real_auc - 0.5
    )


def _detect_memorization(
    measure_means: dict[str, list[float]], synthetic_count: int, tested_count: float
) -> list[str]:
    """Return a list of the one measure that indicates memorization, or an empty list."""
    copy_fraction, chance_fraction = measure_means["copy_share"]
    standard_error = math.sqrt(
        chance_fraction * (1 - chance_fraction) * (1 / synthetic_count + 1 / tested_count)
    )
    if (
        copy_fraction - chance_fraction
        > MIN_EXCESS_COPY_FRACTION + MIN_COPY_EXCESS_Z * standard_error
    ):
        return ["copy_share"]
    has_near_duplicates = (
        measure_means["dcr_ratio"][0] < MIN_DISTANCE_RATIO
        and chance_fraction < MAX_REAL_DUPLICATE_FRACTION
    )
    if has_near_duplicates:
        return ["dcr_ratio"]
    attack_auc, chance_auc = measure_means["membership_auc"]
    # The null variance of an AUC, with about as many members as non-members.
    standard_error = math.sqrt(1 / (6 * min(tested_count, synthetic_count)))
    min_excess = MIN_EXCESS_MEMBERSHIP_AUC + MIN_MEMBERSHIP_EXCESS_Z * standard_error
    return ["membership_auc"] if attack_auc - chance_auc > min_excess else []

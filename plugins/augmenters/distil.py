"""Distillation: synthetic rows, soft-labeled with a teacher model's probabilities."""

from collections.abc import Hashable, Mapping
from typing import Any, override

import numpy as np
import pandas as pd
from pydantic import Field

import bench
from bench_plugins.augmenters._teacher import (
    MAX_TEACHER_ROW_COUNT,
    predict_soft_labels,
    split_held_out_rows,
)
from bench_plugins.classifiers.ensemble import Ensemble

# At this real row count, a row's true label and the teacher's probabilities have equal weight.
EQUAL_WEIGHT_ROW_COUNT = 1000
# A row-class pair with a weight below this fraction of the class prevalence is dropped for speed.
MIN_RELATIVE_WEIGHT = 0.01


class Distil(bench.Resampler):
    """Teach the classifier what a stronger model learnt, through new rows with soft labels."""

    name = "distil"
    short_name = "Distillation"
    title = "distillation"
    citation = (
        "Bucilua C, Caruana R, Niculescu-Mizil A (2006). Model compression. "
        "Proceedings of KDD 2006, 535-541.\n"
        "Fakoor R, Mueller J, Erickson N, Chaudhari P, Smola AJ (2020). Fast, accurate, and simple "
        "models for tabular data via augmented distillation. Advances in Neural Information "
        "Processing Systems 33."
    )
    requires = ("sklearn",)
    typical_seconds = 1.0
    uses_randomness = True

    rows: int = Field(2000, ge=1, le=1_000_000, description="How many new rows to make.")
    teacher: bench.Classifier = Field(
        Ensemble(), description="The classifier that labels them. It must give probabilities."
    )
    calibrate: bool = Field(
        True, description="Whether to calibrate the teacher on held-out training rows."
    )
    swap: float = Field(
        0.3, ge=0, le=1, description="The share of a row's values that come from other rows."
    )
    noise: float = Field(
        0.25, ge=0, description="How far each number moves, in normal scores of its rank."
    )

    @override
    def check(self) -> None:
        if not hasattr(self.teacher.build(0), "predict_proba"):
            raise bench.InputError(
                f"the teacher must give probabilities, "
                f"and {self.teacher.get_display_name()} does not.",
                key=("teacher",),
            )
        parameter = self.teacher.find_column_parameter()
        if parameter and not self.teacher.prefers_categories:
            raise bench.InputError(
                f"the teacher gets a matrix of numbers, so `{parameter}` cannot pick its columns.",
                key=("teacher",),
            )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        return (
            f"distillation, in which {self.rows:,} perturbed training rows were each given once "
            f"for every class, weighted by the probabilities of {self.teacher.describe(shape)}"
            + (", calibrated on held-out training rows" if self.calibrate else "")
        )

    @override
    def departures(self) -> list[str]:
        return [
            f"Distillation made its rows by replacing {self.swap:.0%} of a training row's values "
            "with other rows' and adding noise to the numbers, not by MUNGE or Gibbs sampling. "
            "Each of the n real rows' labels was mixed with the teacher's probabilities, and kept "
            f"a weight of n / (n + {EQUAL_WEIGHT_ROW_COUNT:,}). The teacher was fitted on at most "
            f"about {MAX_TEACHER_ROW_COUNT:,} training rows."
        ]

    @override
    def resample(
        self, X: pd.DataFrame, y: pd.Series, seed: int
    ) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
        # The teacher uses the same class codes as any classifier, so its parameters are consistent.
        present_labels = list(y.unique())
        ordered_labels = [
            label for label in y.attrs.get("classes", present_labels) if label in present_labels
        ]
        row_count = len(y)
        classes = pd.Index(ordered_labels, dtype=object)
        codes = classes.get_indexer(y)
        all_rows = pd.concat(
            [X, self._generate_rows(X, np.random.default_rng(seed))], ignore_index=True
        )
        weights = self._predict_soft_labels(all_rows, codes, ordered_labels, y.attrs, seed)

        # Hard labels give a tree pure leaves, but in a large sample they are more informative.
        label_weight = row_count / (row_count + EQUAL_WEIGHT_ROW_COUNT)
        weights[:row_count] *= 1 - label_weight
        weights[np.arange(row_count), codes] += label_weight
        keep_mask = weights >= MIN_RELATIVE_WEIGHT * np.bincount(codes) / row_count
        keep_mask[np.arange(row_count), codes] = True
        weights /= (weights * keep_mask).sum(axis=1, keepdims=True)

        # The real rows come first, in their original order.
        keep_mask[np.arange(row_count), codes] = False
        row_indices, class_codes = np.concatenate(
            [[np.arange(row_count), codes], np.nonzero(keep_mask)], axis=1
        )
        return (
            all_rows.iloc[row_indices].reset_index(drop=True),
            pd.Series(classes[class_codes]),
            weights[row_indices, class_codes],
        )

    def _predict_soft_labels(
        self,
        rows: pd.DataFrame,
        codes: np.ndarray,
        labels: list[str],
        attributes: Mapping[Hashable, Any],
        seed: int,
    ) -> np.ndarray:
        """Return the probabilities of `rows` from a teacher fitted on the first `len(codes)`."""
        encoder = bench.Encoder(rows.iloc[: len(codes)])
        is_native = self.teacher.prefers_categories
        X = rows if is_native else np.ascontiguousarray(encoder.transform(rows))
        widths = dict.fromkeys(rows.columns, 1) if is_native else encoder.widths

        def build_teacher() -> Any:
            teacher = self.teacher.build_for_classes(seed, labels, attributes.get("ordered", False))
            bench.constraints_in_place(teacher, list(rows.columns), widths, list(encoder.levels))
            return teacher

        split = None
        # After another step, near-copies of a row would be on both sides of a split.
        if self.calibrate and not attributes.get("is_resampled"):
            groups = np.array(attributes.get("groups") or range(len(codes)))
            split = split_held_out_rows(codes, groups, seed)
        return predict_soft_labels(build_teacher, X, codes, split, seed)

    def _generate_rows(self, X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        # Each real row is the source of an equal number of synthetic rows.
        source_indices = np.resize(rng.permutation(len(X)), self.rows)
        columns = {}
        for name, column in X.items():
            is_swapped = rng.random(self.rows) < self.swap
            donor_indices = np.where(
                is_swapped, rng.integers(len(X), size=self.rows), source_indices
            )
            if isinstance(column.dtype, pd.CategoricalDtype) or not self.noise:
                columns[name] = column.array[donor_indices]
            else:
                columns[name] = _perturb_values(
                    column.to_numpy(dtype=float), donor_indices, self.noise, rng
                )
        return pd.DataFrame(columns)


def _perturb_values(
    values: np.ndarray, donor_indices: np.ndarray, noise: float, rng: np.random.Generator
) -> np.ndarray:
    """Perturb `values[donor_indices]` in rank space, preserving range, skew and point masses."""
    from scipy.special import ndtr, ndtri

    sorted_values = np.sort(values)
    lower_ranks, upper_ranks = (
        np.searchsorted(sorted_values, values[donor_indices], side) for side in ("left", "right")
    )
    scores = ndtri(rng.uniform(lower_ranks, upper_ranks) / len(values))
    perturbed_scores = (scores + noise * rng.normal(size=len(donor_indices))) / np.hypot(1, noise)
    return np.asarray(
        np.interp(ndtr(perturbed_scores) * len(values) - 0.5, np.arange(len(values)), sorted_values)
    )

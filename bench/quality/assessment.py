"""Every quality measure of one fold, with its floor and ceiling reference values."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from bench.quality.encoded_rows import EncodedRows, QualityEncoder
from bench.quality.fidelity import score_column_shapes, score_pair_trends
from bench.quality.interpretation import MIN_ROWS, QUALITY_MEASURES
from bench.quality.membership import compute_attack_counts, compute_membership_auc
from bench.quality.model_based import compute_detection_auc, compute_utility_scores
from bench.quality.neighbors import (
    MAX_QUERY_ROWS,
    compute_max_searched_rows,
    find_nearest_neighbors,
)
from bench.seeds import derive_seed

MAX_ROWS = 2000
MAX_TEST_ROWS = 10_000
# A synthetic row is a near-duplicate of a real row if their distance is below this fraction of
# the distance from that real row to its nearest real neighbor.
MAX_DUPLICATE_DISTANCE_RATIO = 0.25

# Seeds derive from these values: changing one changes the results.
_BOOTSTRAP_SEED_PURPOSE = "redrawn"
_INDEPENDENT_SEED_PURPOSE = "independent"
_REAL_SEED_PURPOSE = "real"
_SUBSAMPLE_SEED_PURPOSE = "at most"
_MATCHED_SEED_PURPOSE = "matched"
_PAIRS_SEED_PURPOSE = "pairs"
_DETECTION_SEED_PURPOSE = "detection"
_MEMBERSHIP_SEED_PURPOSE = "membership"

type RowSampler = Callable[[Mapping[str, int]], tuple[pd.DataFrame, pd.Series]]
"""A function from a row count per class to synthetic rows and their labels."""


def compute_sample_counts(class_counts: Mapping[str, int]) -> dict[str, int]:
    """Return the number of rows of each class to generate for `assess_quality`."""
    sample_sizes = _compute_sample_sizes(np.array(list(class_counts.values())))
    return dict(zip(class_counts, sample_sizes.tolist(), strict=True))


def assess_quality(
    train_X: pd.DataFrame,
    train_y: pd.Series,
    test_X: pd.DataFrame,
    test_y: pd.Series,
    synthetic_X: pd.DataFrame,
    synthetic_y: pd.Series,
    seed: int,
    sample_rows: RowSampler | None = None,
) -> dict[str, float]:
    """Compute every measure in `QUALITY_MEASURES` for the synthetic rows, NaN where undefined.

    Above `MAX_ROWS` training rows, the membership attack draws a larger sample from `sample_rows`.
    """
    measures = dict.fromkeys(QUALITY_MEASURES, np.nan)
    if len(synthetic_X):
        fold = _FoldAssessor(train_X, train_y, test_X, test_y, seed)
        synthetic = fold.encoder.encode_rows(synthetic_X, synthetic_y)
        measures |= fold.measure_memorization(fold.subsample_rows(MAX_ROWS, synthetic))
        if len(train_y) <= MAX_ROWS:
            measures |= fold.measure_membership(synthetic)
        elif sample_rows:
            counts = train_y[train_y.isin(synthetic_y.unique())].value_counts().to_dict()
            if counts := compute_attack_counts(counts, fold.max_searched_rows):
                measures |= fold.measure_membership(fold.encoder.encode_rows(*sample_rows(counts)))
        # A sample that omits some classes would be penalized for the missing classes.
        if (matched := fold.match_class_proportions(synthetic)) is not None:
            measures |= (
                fold.measure_fidelity(matched)
                | fold.measure_detection(matched)
                | fold.measure_utility(matched)
            )
    return measures


def assess_membership(
    train_X: pd.DataFrame,
    train_y: pd.Series,
    test_X: pd.DataFrame,
    test_y: pd.Series,
    sample_rows: RowSampler,
    released_ratio: float,
    seed: int,
) -> float:
    """Return `membership_auc` for a release of `released_ratio` synthetic rows per training row.

    The attacked sample is within the search bound, and never smaller than its training rows.
    """
    fold = _FoldAssessor(train_X, train_y, test_X, test_y, seed)
    if not (
        counts := compute_attack_counts(train_y.value_counts().to_dict(), fold.max_searched_rows)
    ):
        return np.nan
    ratio = max(min(released_ratio, fold.max_searched_rows / sum(counts.values())), 1)
    synthetic_data = sample_rows({label: int(ratio * count) for label, count in counts.items()})
    return fold.measure_membership(fold.encoder.encode_rows(*synthetic_data))["membership_auc"]


def compute_reference_values(
    train_X: pd.DataFrame, train_y: pd.Series, test_X: pd.DataFrame, test_y: pd.Series, seed: int
) -> dict[str, tuple[float, float]]:
    """Return each measure's floor (independent columns) and ceiling (real rows)."""
    fold = _FoldAssessor(train_X, train_y, test_X, test_y, seed)
    # Both references have the size of a synthetic sample, so the sampling noise is the same.
    bootstrap_sample = fold.sample_by_class(
        fold.train, fold.sample_sizes, _BOOTSTRAP_SEED_PURPOSE, replace=True
    )
    independent = bootstrap_sample.permute_columns(fold.create_rng(_INDEPENDENT_SEED_PURPOSE))
    real_utility = fold.measure_utility(fold.real_sample)
    floor = {
        **fold.measure_fidelity(independent),
        **fold.measure_detection(independent),
        **fold.measure_memorization(independent),
        **fold.measure_membership(independent),
        # Use chance level: a model fitted to shuffled labels has that mean, with high variance.
        "tstr_accuracy": float(np.mean(fold.test.labels == 0)),
        "tstr_auc": np.nan if np.isnan(real_utility["tstr_auc"]) else 0.5,
    }
    ceiling = {
        **fold.measure_fidelity(bootstrap_sample),
        **real_utility,
        "detection_auc": 0.5,
        "membership_auc": 0.5,
        "copy_share": float(fold.find_duplicates(fold.test).mean()),
        "dcr_ratio": 1.0 if fold.held_out_distance else np.nan,
    }
    return {measure: (floor[measure], ceiling[measure]) for measure in QUALITY_MEASURES}


class _FoldAssessor:
    """The subsampled real rows of one fold, and the measures that compare rows with them."""

    def __init__(
        self, X: pd.DataFrame, y: pd.Series, test_X: pd.DataFrame, test_y: pd.Series, seed: int
    ) -> None:
        self.seed = seed
        self.encoder = QualityEncoder(X, y)
        self.train = self.encoder.encode_rows(X, y)
        self.test = self.subsample_rows(MAX_TEST_ROWS, self.encoder.encode_rows(test_X, test_y))
        self.max_searched_rows = compute_max_searched_rows(self.encoder.column_count)
        self.sample_sizes = _compute_sample_sizes(self.encoder.class_ranks.counts)
        real_sizes = np.minimum(self.sample_sizes, self.encoder.class_ranks.counts)
        self.real_sample = self.sample_by_class(self.train, real_sizes, _REAL_SEED_PURPOSE)

    def create_rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, purpose))

    def subsample_rows(self, max_row_count: int, rows: EncodedRows) -> EncodedRows:
        """Return `rows`, or a random sample of `max_row_count` of them if there are more."""
        if len(rows) <= max_row_count:
            return rows
        return rows[
            self.create_rng(_SUBSAMPLE_SEED_PURPOSE).choice(len(rows), max_row_count, replace=False)
        ]

    def sample_by_class(
        self, rows: EncodedRows, sample_sizes: np.ndarray, purpose: str, replace: bool = False
    ) -> EncodedRows:
        """Draw `sample_sizes[code]` rows of each class, with the seed for `purpose`."""
        rng = self.create_rng(purpose)
        class_indices = [
            rng.choice(np.flatnonzero(rows.labels == code), size, replace=replace)
            for code, size in enumerate(sample_sizes)
        ]
        return rows[np.concatenate(class_indices)]

    def match_class_proportions(self, rows: EncodedRows) -> EncodedRows | None:
        """Subsample `rows` to the real class proportions, or return None if a class is missing."""
        available_counts = np.bincount(rows.labels, minlength=len(self.sample_sizes))[
            : len(self.sample_sizes)
        ]
        if not available_counts.all():
            return None
        sample_fraction = min(1.0, (available_counts / self.sample_sizes).min())
        sample_sizes = np.maximum(np.rint(self.sample_sizes * sample_fraction).astype(int), 1)
        return self.sample_by_class(rows, sample_sizes, _MATCHED_SEED_PURPOSE)

    def measure_fidelity(self, rows: EncodedRows) -> dict[str, float]:
        shape_score = score_column_shapes(self.real_sample, rows)
        trend_score = score_pair_trends(
            self.real_sample, rows, self.create_rng(_PAIRS_SEED_PURPOSE)
        )
        return {
            "column_shapes": shape_score,
            "pair_trends": trend_score,
            "quality_score": (shape_score + trend_score) / 2,
        }

    def measure_detection(self, rows: EncodedRows) -> dict[str, float]:
        samples = (self.real_sample, rows, self.subsample_rows(MAX_ROWS, self.test))
        real, synthetic, held_out = (
            self.encoder.build_matrix(sample, include_label=True) for sample in samples
        )
        source_indices = _find_source_rows(synthetic, real)
        auc = compute_detection_auc(
            real, synthetic, held_out, source_indices, self.create_rng(_DETECTION_SEED_PURPOSE)
        )
        return {"detection_auc": auc}

    def measure_utility(self, rows: EncodedRows) -> dict[str, float]:
        train = self.encoder.build_matrix(rows)
        test = self.encoder.build_matrix(self.test)
        accuracy, auc = compute_utility_scores(
            train, rows.labels, test, self.test.labels, derive_seed(self.seed)
        )
        return {"tstr_accuracy": accuracy, "tstr_auc": auc}

    def measure_memorization(self, rows: EncodedRows) -> dict[str, float]:
        reference_distance = self.held_out_distance
        distance_ratio = (
            self._compute_median_distance(rows) / reference_distance
            if reference_distance
            else np.nan
        )
        return {"copy_share": float(self.find_duplicates(rows).mean()), "dcr_ratio": distance_ratio}

    def measure_membership(self, rows: EncodedRows) -> dict[str, float]:
        rng = self.create_rng(_MEMBERSHIP_SEED_PURPOSE)
        auc = compute_membership_auc(self.encoder, self.train, self.test, rows, rng)
        return {"membership_auc": auc}

    def find_duplicates(self, rows: EncodedRows) -> np.ndarray:
        """Return a mask of the `rows` whose features equal those of a training row."""
        row_hashes = self.encoder.hash_rows(rows)
        indices = self._train_hashes.searchsorted(row_hashes)
        return self._train_hashes.take(indices, mode="clip") == row_hashes

    @cached_property
    def held_out_distance(self) -> float:
        """The median distance from a test row to its nearest training row."""
        return self._compute_median_distance(self.test)

    def _compute_median_distance(self, rows: EncodedRows) -> float:
        rows = self.subsample_rows(MAX_QUERY_ROWS, rows)
        _, distances = find_nearest_neighbors(self.encoder.build_matrix(rows), self._search_matrix)
        return float(np.median(np.where(self.find_duplicates(rows), 0.0, distances)))

    @cached_property
    def _train_hashes(self) -> np.ndarray:
        return np.sort(self.encoder.hash_rows(self.train))

    @cached_property
    def _search_matrix(self) -> np.ndarray:
        return self.encoder.build_matrix(self.subsample_rows(self.max_searched_rows, self.train))


def _compute_sample_sizes(class_counts: np.ndarray) -> np.ndarray:
    total_size = np.clip(class_counts.sum(), MIN_ROWS, MAX_ROWS)
    return np.maximum(np.rint(class_counts * total_size / class_counts.sum()).astype(int), 1)


def _find_source_rows(synthetic: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Return the index of the real row that each synthetic row nearly duplicates, or -1."""
    nearest_indices, distances = find_nearest_neighbors(synthetic, real)
    _, neighbor_distances = find_nearest_neighbors(real, real, exclude_self=True)
    return np.where(
        distances < MAX_DUPLICATE_DISTANCE_RATIO * neighbor_distances[nearest_indices],
        nearest_indices,
        -1,
    )

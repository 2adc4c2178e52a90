"""Method selection on inner folds, without the test rows."""

import numpy as np

import bench

TIE_TOLERANCE = 1e-12


class Auto(bench.Chooser):
    """Pick the suite's best other method, `none` included, on inner folds."""

    name = "auto"
    short_name = "Automatic selection"
    title = "automatic selection of the method and amount by inner cross-validation"
    typical_seconds = 0.0

    def choose(self, signed_scores: np.ndarray) -> int:
        """Return the index of the best mean score among methods with the most scored folds."""
        has_score = ~np.isnan(signed_scores)
        fold_counts = has_score.sum(axis=1)
        if not fold_counts.any():
            raise bench.TaskError(
                "no method has a score on an inner fold: there is nothing to choose"
            )
        # A method without a score on a difficult fold would otherwise have an inflated mean.
        eligible_indices = np.flatnonzero(fold_counts == fold_counts.max())
        means = np.nanmean(signed_scores[eligible_indices], axis=1)
        return int(eligible_indices[np.argmax(means >= means.max() - TIE_TOLERANCE)])

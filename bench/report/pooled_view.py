"""Views of the results across datasets, one for each training size."""

import math

from bench.report.rows import Row
from bench.report.scope import Scope
from bench.report.view import RunView
from bench.text import format_count


class PooledView(Scope):
    """The datasets at one training size, compared on the first suite metric that they share."""

    def __init__(self, run: RunView, train_size: int | None) -> None:
        super().__init__(run, train_size)
        self.views = [
            view
            for views in run.views_by_dataset
            for view in views
            if view.train_size == train_size
        ]
        ranks = self.select_rows("ranks", metric=self.protocol.metrics)
        ranks = [row for row in ranks if not math.isnan(row.mean_rank)]
        self.primary_metric = ranks[0].metric if ranks else ""
        self.ranks = sorted(
            (row for row in ranks if row.metric == self.primary_metric),
            key=lambda row: row.mean_rank,
        )
        """The rows of ranks.csv for the primary metric, best first."""
        self.rank_tests = self.select_rows("rank_tests", metric=self.primary_metric)
        p_values = (test.p_holm_min for test in self.rank_tests)
        self.min_attainable_p = min(filter(math.isfinite, p_values), default=math.nan)
        self.display_name = format_count(len(self.views), "dataset")
        if self.protocol.train_rows:
            self.display_name += f" with {self.size_name}"

    def get_effects(self, metric: str) -> list[Row]:
        """Return the tests across datasets, with the win, tie and loss counts as `outcomes`."""
        return [
            Row(test, outcomes=(test.gained, test.n - test.gained - test.lost, test.lost))
            for test in self.select_tests("pooled", metric=metric)
            if not math.isnan(test.diff)
        ]


def build_pooled_views(run: RunView) -> list[PooledView]:
    """Build a view for each training size that several datasets share, in ascending order."""
    sizes = {view.train_size for views in run.views_by_dataset for view in views}
    pools = [PooledView(run, size) for size in sorted(sizes, key=lambda size: size or math.inf)]
    return [pool for pool in pools if pool.primary_metric and pool.views[1:]]

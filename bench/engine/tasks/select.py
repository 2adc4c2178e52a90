"""Sequential feature selection over the original columns, with all levels of a category.

Each round evaluates every column that can be added or removed, in parallel shards. A shard returns
the search path with its scores, so an interrupted search resumes from its last round.
"""

from dataclasses import dataclass
from typing import NamedTuple

from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.criterion import SelectionCriterion
from bench.engine.tasks.fitting import TrainingSpec
from bench.engine.tasks.fold import load_table

COLUMNS_PER_SHARD = 8
MAX_SHARDS = 16


class SelectionMove(NamedTuple):
    """The addition or removal of one column, with the resulting inner score."""

    column_index: int | None
    """None starts a backward search, which first scores all the columns."""
    score: float


@dataclass(frozen=True)
class SelectionResult:
    """The selected features and the score curve of the search."""

    features: tuple[str, ...]
    curve: dict[int, float]
    """The inner score at each number of features."""


def count_moves_per_round(column_count: int, forward: bool, target_count: int | None) -> list[int]:
    """Return the number of moves that each round evaluates."""
    final_count = min(target_count or (column_count if forward else 1), column_count)
    return (
        [*range(column_count, column_count - final_count, -1)]
        if forward
        else [1, *range(column_count, final_count, -1)]
    )


def count_shards(move_count: int) -> int:
    """Return the number of parallel tasks for a round with `move_count` moves."""
    return min(-(-move_count // COLUMNS_PER_SHARD), MAX_SHARDS)


@dataclass(frozen=True, slots=True)
class _SelectionTask(Task):
    """Base class of the tasks that continue a search from the preceding round."""

    step = "select"

    table_key: CacheKey
    criterion: SelectionCriterion
    forward: bool
    previous_round_keys: tuple[CacheKey, ...]

    def load_search_path(self, inputs: TaskInputs) -> list[SelectionMove]:
        """Return the best move of each finished round; the lowest column index wins a tie."""
        if not self.previous_round_keys:
            return []
        shard_results = [inputs.load_value(key) for key in self.previous_round_keys]
        candidate_moves = sorted(move for _, moves in shard_results for move in moves)
        return [
            *shard_results[0][0],
            max(candidate_moves, key=lambda move: self.criterion.to_signed_score(move.score)),
        ]

    def get_features(self, columns: list[str], moved_columns: set[int | None]) -> tuple[str, ...]:
        """Return the features that remain after adding or removing `moved_columns`."""
        return tuple(
            name for index, name in enumerate(columns) if (index in moved_columns) == self.forward
        )


@dataclass(frozen=True, slots=True)
class EvaluateMovesTask(_SelectionTask):
    """One shard of a round of feature selection."""

    inner_trainings: tuple[TrainingSpec, ...]
    classifier: SerializedComponent
    shard_index: int
    move_count: int

    def run(self, inputs: TaskInputs) -> tuple[list[SelectionMove], list[SelectionMove]]:
        """Return the search path and the scored moves of this shard."""
        columns = list(load_table(self.table_key, inputs).X.columns)
        path = self.load_search_path(inputs)
        moved_columns = {move.column_index for move in path}
        candidate_columns: list[int | None] = [
            index for index in range(len(columns)) if index not in moved_columns
        ]
        shard_columns = (
            candidate_columns[self.shard_index :: count_shards(self.move_count)]
            if path or self.forward
            else [None]
        )
        feature_subsets = [
            self.get_features(columns, moved_columns | {column}) for column in shard_columns
        ]
        fold_predictions = [
            training.predict_feature_subsets(self.classifier, feature_subsets, inputs)
            for training in self.inner_trainings
        ]
        scores = map(self.criterion.compute_mean_score, zip(*fold_predictions, strict=True))
        return path, list(map(SelectionMove, shard_columns, scores, strict=True))

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """A name for the classifier and fit count, and the total duration in seconds."""
        fit_count = len(self.inner_trainings) * len(
            range(self.shard_index, self.move_count, count_shards(self.move_count))
        )
        return (
            f"{fit_count} of {self.classifier.fingerprint}",
            fit_count * self.classifier.typical_seconds,
        )


@dataclass(frozen=True, slots=True)
class SelectFeaturesTask(_SelectionTask):
    """The final step of feature selection."""

    use_best_size: bool
    """Whether to keep the number of features that scored best, rather than the last."""

    def run(self, inputs: TaskInputs) -> SelectionResult:
        """Return the selected features and the score at each feature count."""
        columns = list(load_table(self.table_key, inputs).X.columns)
        path = self.load_search_path(inputs)
        sizes = range(1, len(path) + 1) if self.forward else range(len(columns), 0, -1)
        curve = {size: move.score for size, move in zip(sizes, path, strict=False)}
        if self.use_best_size:
            best_size = max(
                sorted(curve), key=lambda size: self.criterion.to_signed_score(curve[size])
            )
            path = path[: sizes.index(best_size) + 1]
        return SelectionResult(
            self.get_features(columns, {move.column_index for move in path}), curve
        )

    def summarize_value(self, value: SelectionResult) -> SelectionResult:
        """Return the complete selection result."""
        return value

"""Detection of methods whose synthetic rows do not derive from their training rows.

Identical synthetic rows in different folds suggest leakage, but a deterministic method also
produces them, since folds share most training rows. A suspected method is therefore rerun on
scrambled training rows. If it returns the same rows, they come from another source.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench.engine.caching.cache import Cache
from bench.engine.execution.backends import Backend
from bench.engine.execution.runner import run_graph
from bench.engine.planning.fold_plan import FoldPlan
from bench.engine.planning.graph import TaskGraph
from bench.engine.planning.plan import Plan
from bench.engine.tasks.base import CacheKey
from bench.engine.tasks.row_signatures import RowSignature
from bench.suite.experiment import MethodSpec

# A match count is significant from MIN_MATCH_COUNT + CHANCE_MULTIPLIER * its expected value.
MIN_MATCH_COUNT = 3
CHANCE_MULTIPLIER = 10
MAX_ATTEMPTS = 6


class _Observation(NamedTuple):
    """The synthetic row signature of one method candidate in one fold."""

    fold: FoldPlan
    method: MethodSpec
    candidate_index: int
    signature: RowSignature


def detect_leakage(
    plan: Plan, is_finished: Callable[[CacheKey], bool], cache: Cache, backend: Backend
) -> dict[tuple[str, str], float]:
    """Find the methods that return rows from outside their training set.

    Returns:
        By dataset label and method label, the fraction of synthetic rows that recur across folds or
            equal test rows.
    """
    observations_by_method = defaultdict(list)
    for observation in _iter_observations(plan, is_finished, cache):
        observations_by_method[
            observation.fold.dataset.label, str(observation.method), observation.candidate_index
        ].append(observation)
    suspects = [
        (fraction, sorted(observations, key=lambda observation: -observation.signature.row_count))
        for observations in observations_by_method.values()
        if (
            fraction := _compute_leakage_fraction(
                [observation.signature for observation in observations]
            )
        )
    ]
    confirmed = []
    for attempt in range(MAX_ATTEMPTS):
        graph = TaskGraph(plan.graph.fingerprinter, plan.graph.input_values)
        keys = [_add_scrambled_task(observations, attempt, graph) for _, observations in suspects]
        log = run_graph(graph, cache, backend, False)
        failed = []
        for key, (fraction, observations) in zip(keys, suspects, strict=True):
            if not log.is_finished(key):
                failed.append((fraction, observations))
            elif _has_significant_overlap(
                _read_signature(key, cache), [observation.signature for observation in observations]
            ):
                confirmed.append((fraction, observations))
        suspects = failed
    # A method that fails on every scrambled training set is still reported.
    return {
        (first.fold.dataset.label, first.method.label): fraction
        for fraction, (first, *_) in confirmed + suspects
    }


def _add_scrambled_task(
    observations: list[_Observation], attempt: int, graph: TaskGraph
) -> CacheKey:
    """Add a rerun on scrambled rows; each attempt uses another fold, then another seed."""
    fold, method, candidate_index, _ = observations[attempt % len(observations)]
    scrambled_fold = replace(
        fold.outer_fold, scramble=True, seed=fold.outer_fold.seed + attempt // len(observations)
    )
    return fold.add_training_set(
        method, method.candidates[candidate_index], scrambled_fold, True, graph
    )


def _iter_observations(
    plan: Plan, is_finished: Callable[[CacheKey], bool], cache: Cache
) -> Iterator[_Observation]:
    for fold in plan.folds:
        for method in plan.experiment.fixed_methods[1:]:
            for candidate_index, key in enumerate(fold.training_set_keys[str(method)]):
                if (
                    not method.has_external_rows
                    and is_finished(key)
                    and (signature := _read_signature(key, cache))
                ):
                    yield _Observation(fold, method, candidate_index, signature)


def _read_signature(key: CacheKey, cache: Cache) -> RowSignature | None:
    summary = cache.read_record(key).summary
    return summary and summary.new_rows


def _compute_leakage_fraction(fold_signatures: list[RowSignature]) -> float:
    """Return the fraction of recurring rows or test row matches, or 0 if chance explains both."""
    _, counts = np.unique(
        np.concatenate([fold.hashes for fold in fold_signatures]), return_counts=True
    )
    sampled_count = counts.sum()
    synthetic_count = sum(fold.row_count for fold in fold_signatures)
    domain_size = min(fold.domain_size for fold in fold_signatures)
    recurring_count = counts[counts > 1].sum()
    test_match_count = sum(fold.test_match_count for fold in fold_signatures)
    if _reaches_match_threshold(
        recurring_count / 2,
        sampled_count
        * (synthetic_count - synthetic_count / len(fold_signatures))
        / 2
        / domain_size,
    ):
        return float(recurring_count / sampled_count)
    if _reaches_match_threshold(
        test_match_count,
        sum(fold.row_count * fold.test_row_count for fold in fold_signatures) / domain_size,
    ):
        return test_match_count / synthetic_count
    return 0.0


def _has_significant_overlap(
    signature: RowSignature | None, fold_signatures: list[RowSignature]
) -> bool:
    if signature is None:
        return False
    previous_hashes = np.concatenate([fold.hashes for fold in fold_signatures])
    pair_count = min(
        len(signature.hashes) * sum(fold.row_count for fold in fold_signatures),
        signature.row_count * len(previous_hashes),
    )
    domain_size = min(fold.domain_size for fold in fold_signatures)
    return _reaches_match_threshold(
        int(np.isin(signature.hashes, previous_hashes).sum()), pair_count / domain_size
    )


def _reaches_match_threshold(observed_count: float, expected_count: float) -> bool:
    """Return whether `observed_count` reaches a fixed threshold above the chance count."""
    return observed_count >= MIN_MATCH_COUNT + CHANCE_MULTIPLIER * expected_count

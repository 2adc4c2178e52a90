"""Tables and figures of the tests and ranks across datasets."""

import math
from collections.abc import Iterator, Sequence

from bench.report.document import Block, FigureSpec, GroupedHeading, ReportTable
from bench.report.formatting import (
    MISSING_TEXT,
    format_integer_percent,
    format_number,
    format_p_clause,
    format_p_value,
    join_sentences,
)
from bench.report.pooled_view import PooledView
from bench.report.rows import Row
from bench.report.sections.verdicts import MAX_FOREST_ROWS, build_forest_figure, build_test_table
from bench.report.view import RunView


def build_pooled_table(pools: Sequence[PooledView], metrics: Sequence[str]) -> ReportTable | None:
    """Build the table of each method's mean change across datasets, or None if it is empty."""
    if not metrics:
        return None
    pool = pools[-1]
    subject = "secondary metrics" if metrics[1:] else pool.names.format_metric(metrics[0]).inline
    return build_test_table(
        pool.views,
        "pooled" + "_secondary" * (metrics[0] != pool.primary_metric),
        f"Tests against {pool.baseline_name} across "
        f"{'datasets' if pools[1:] else pool.display_name}: {subject}",
        [
            t
            for metric in metrics
            for item in pools
            for t in item.select_rows("pooled", metric=metric)
        ],
        test_title="t-test across datasets",
    )


def build_pooled_forests(pool: PooledView, is_full: bool) -> Iterator[Block | None]:
    """Yield a forest plot of each method across datasets, and of the top method on each."""
    metric = pool.metric_name.inline
    tests = sorted(pool.get_effects(pool.primary_metric), key=lambda t: -pool.score_sign * t.diff)
    title = f"Mean change in {metric} across {pool.display_name}"
    yield build_forest_figure(pool, "pooled_forest", title, tests)
    for top in tests[:is_full]:
        rows = [Row(top, title="All datasets")] + [
            Row(test, title=test.dataset)
            for view in pool.views
            for test in view.get_effects(top.metric)
            if test.method_key == top.method_key
        ]
        title = f"Change in {metric} with {top.name} on each of {pool.display_name}"
        yield build_forest_figure(pool, "pooled_by_dataset", title, rows)


def _get_pairwise_tests(pool: PooledView) -> dict[frozenset[tuple[str, str]], Row]:
    """Return the Wilcoxon tests, keyed by their two methods."""
    return {
        frozenset([test.method_key, (test.baseline_augmenter, test.baseline_amount)]): test
        for test in pool.rank_tests
    }


def _describe_rank_tests(pool: PooledView) -> str:
    """State Friedman's test and, if no pair can be significant, the smallest attainable p."""
    alpha = pool.protocol.alpha
    friedman_p = pool.ranks[0].p_friedman
    min_p = pool.min_attainable_p
    return join_sentences(
        "" if math.isnan(friedman_p) else f"Friedman test: {format_p_clause(friedman_p, alpha)}.",
        f"With this many datasets, the smallest attainable adjusted p is {min_p:.3f}."
        if min_p >= alpha
        else "",
    )


def find_rank_groups(is_different: Sequence[Sequence[bool]]) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal run of methods in which no pair differs."""
    groups: list[tuple[int, int]] = []
    for first in range(len(is_different)):
        last = first
        while last + 1 < len(is_different) and not any(is_different[last + 1][first : last + 1]):
            last += 1
        if last > first and (not groups or last > groups[-1][1]):
            groups.append((first, last))
    return groups


def build_rank_diagram(pool: PooledView) -> FigureSpec | None:
    """Build the critical-difference diagram, or None if it is undefined or too large."""
    ranks = pool.ranks
    if not 1 < len(ranks) <= MAX_FOREST_ROWS:
        return None
    alpha = pool.protocol.alpha
    methods = [row.method_key for row in ranks]
    tests = _get_pairwise_tests(pool)
    different_pairs = {pair for pair, test in tests.items() if test.p_holm < alpha}
    is_different = [[{first, other} in different_pairs for other in methods] for first in methods]
    return FigureSpec(
        pool.get_file_stem("critical_difference"),
        f"Critical-difference diagram of {pool.metric_name.inline} across {pool.display_name}",
        f"Mean ranks on {ranks[0].n} datasets; rank 1 is best. A bar joins methods that do "
        f"not differ significantly (Wilcoxon signed-rank tests, Holm-adjusted p ≥ {alpha:g}). "
        + _describe_rank_tests(pool),
        "critical_difference",
        {
            "labels": [pool.names.format_method(*method).title for method in methods],
            "ranks": [row.mean_rank for row in ranks],
            "groups": find_rank_groups(is_different),
        },
    )


def build_rank_table(pool: PooledView) -> ReportTable | None:
    """Build the table of mean ranks, overall and per classifier, with Wilcoxon tests."""
    tests = _get_pairwise_tests(pool)
    references = {"p_holm": pool.method_keys[pool.baseline_index]}
    if pool.protocol.proposed:
        references["p_holm_proposed"] = pool.protocol.proposed
    classifier_ranks = {
        (row.classifier, row.augmenter, row.amount): row.mean_rank
        for row in pool.select_rows("ranks_by_classifier", metric=pool.primary_metric)
        if pool.has_several_models
    }
    records = []
    for row in pool.ranks:
        method = row.augmenter, row.amount
        record = {"Method": pool.names.format_method(*method).title}
        record["Mean rank"] = format_number(row.mean_rank, 2)
        for column, reference in references.items():
            p = getattr(tests.get(frozenset([method, reference])), column, math.nan)
            heading = f"Adj. p against {pool.names.format_method(*reference).inline}"
            record[heading] = format_p_value(p, pool.protocol.alpha)
        for label in dict.fromkeys(label for label, *_ in classifier_ranks):
            heading = GroupedHeading("Mean rank with", pool.names.get_classifier(label).title)
            record[heading] = format_number(classifier_ranks.get((label, *method), math.nan), 2)
        records.append(record)
    return ReportTable.from_records(
        pool.get_file_stem("ranks"),
        f"Mean ranks in {pool.metric_name.inline} across {pool.display_name}",
        "Rank 1 is best. Adj. p: Wilcoxon signed-rank test, Holm-adjusted across all "
        "pairs of methods"
        + " or, against the proposed method, across its comparisons" * (len(references) > 1)
        + f". {_describe_rank_tests(pool)}",
        records,
    )


def build_characteristics_table(run: RunView) -> ReportTable | None:
    """Build a table of the size, class balance and missing values of each dataset."""
    records = []
    for dataset in run.manifest.datasets:
        row_count = sum(dataset.classes.values())
        minority_count = min(dataset.classes.values())
        missing_fraction = dataset.missing_share
        records.append(
            {
                "Dataset": dataset.label,
                f"{run.noun.capitalize()}s": f"{row_count:,}",
                "Features": f"{len(dataset.features):,}",
                "Classes": f"{len(dataset.classes):,}",
                "Smallest class": f"{minority_count:,} ({minority_count / row_count:.1%})",
                "Missing values": MISSING_TEXT
                if missing_fraction is None
                else format_integer_percent(missing_fraction),
            }
        )
    return ReportTable.from_records("datasets", "Characteristics of the datasets", "", records)

"""Maintain the shipped atlas results, and the tables of docs/benchmarks/leaderboard.md.

python benchmarks/atlas.py                    # rewrite the page's tables, without fitting
python benchmarks/atlas.py results/atlas-v1   # first store that run of `bench run atlas`
"""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import bench
from bench.engine.reference import Reference
from bench.report.display_names import DisplayNames
from bench.report.formatting import format_interval, format_number, format_signed
from bench.results.directory import write_manifest
from bench.results.serialization import write_results

ROOT = Path(__file__).parent.parent
REFERENCE_DIRECTORY = ROOT / "suites" / "references" / "atlas"
PAGE_PATH = ROOT / "docs" / "benchmarks" / "leaderboard.md"
# To keep the package small, it has only the suite's metrics, and no per-class or per-feature rows.
METRIC_TABLES = ("scores", "means", "estimates")
OMITTED_TABLES = ("per_class", "class_means", "confusion", "importance", "augmentation")


def store_reference(results_directory: Path) -> None:
    from compress_results import compress_tables

    results = bench.load(results_directory)
    tables = {name: getattr(results, name)[:0] for name in OMITTED_TABLES}
    for name in METRIC_TABLES:
        table = getattr(results, name)
        tables[name] = table[table["metric"].isin(results.manifest.design.metrics)]
    shutil.rmtree(REFERENCE_DIRECTORY, ignore_errors=True)
    REFERENCE_DIRECTORY.mkdir(parents=True)
    write_results(replace(results, folder=REFERENCE_DIRECTORY, curves={}, **tables), {})
    (REFERENCE_DIRECTORY / ".gitignore").unlink()
    write_manifest(results.manifest, REFERENCE_DIRECTORY)
    compress_tables(REFERENCE_DIRECTORY)


def select_rows(table: pd.DataFrame, size: int | None, metric: str) -> pd.DataFrame:
    row_mask = (table["train_rows"].fillna(0) == (size or 0)) & (table["metric"] == metric)
    return table[row_mask].set_index(["augmenter", "amount"])


def format_difference(row: pd.Series) -> str:
    """Format a difference, in bold if its 95% interval excludes 0."""
    text = format_signed(row["diff"])
    return f"**{text}**" if row["ci_low"] * row["ci_high"] > 0 else text


def format_size_tables(results: bench.Results, size: int | None) -> str:
    names = DisplayNames(results.manifest)
    primary_metric, *other_metrics = results.manifest.design.metrics
    standings = select_rows(results.leaderboard, size, primary_metric)
    methods = [names.format_method(*key).title for key in standings.index]

    def format_differences(rows: pd.DataFrame) -> pd.Series:
        return rows.apply(format_difference, axis=1)[standings.index]

    overall = {
        "Mean rank": standings["mean_rank"].map("{:.2f}".format),
        names.format_metric(primary_metric).title: format_differences(standings),
        "95% CI": list(
            map(format_interval, standings["ci_low"], standings["ci_high"], strict=True)
        ),
        "Wins, %": (100 * standings["win_rate"]).map(lambda value: format_number(value, 0)),
    }
    for metric in other_metrics:
        rows = select_rows(results.leaderboard, size, metric)
        overall[names.format_metric(metric).title] = format_differences(rows)
    overall["Time, s"] = standings["seconds"].map("{:.2f}".format)
    classifier_rows = select_rows(results.leaderboard_by_classifier, size, primary_metric)
    by_classifier = {
        names.get_classifier(label).title: format_differences(rows)
        + rows["mean_rank"][standings.index].map(" ({:.1f})".format)
        for label, rows in classifier_rows.groupby("classifier", sort=False)
    }
    tables = (
        pd.DataFrame({"Method": methods} | {key: list(cells) for key, cells in columns.items()})
        for columns in (overall, by_classifier)
    )
    overall_text, classifier_text = (
        table.to_markdown(index=False, disable_numparse=True) for table in tables
    )
    return (
        f"### {size or 'All'} training rows\n\n{overall_text}\n\n"
        f"The difference in {names.format_metric(primary_metric).inline} for each classifier, with "
        f"the mean rank:\n\n{classifier_text}\n"
    )


def build_page() -> str:
    """Return the page with current tables between its two markers."""
    stored = bench.load(REFERENCE_DIRECTORY)
    results = Reference(stored, stored.manifest.arms).add_leaderboard(stored)
    tables = "\n".join(format_size_tables(results, size) for size in stored.manifest.training_sizes)
    return re.sub(
        r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)",
        lambda _: f"\n{tables}\n",
        PAGE_PATH.read_text("utf-8"),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        store_reference(Path(sys.argv[1]))
    PAGE_PATH.write_text(build_page(), "utf-8")

"""The count, quality and distribution of synthetic rows."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bench.quality.interpretation import MAX_COLUMNS, QUALITY_MEASURES
from bench.report.document import Block, FigureSpec, ReportTable
from bench.report.formatting import MISSING_TEXT, format_number, format_signed, join_sentences
from bench.report.sections.trends import to_figure_suffixes
from bench.report.view import DatasetView
from bench.suite.report import MAX_OVERLAY_COUNT


def build_quality_table(view: DatasetView) -> Iterator[Block]:
    """Yield the table of synthetic data quality measures, if any were computed."""
    quality_rows = view.filter_rows(view.results.quality)
    if quality_rows["value"].isna().all():
        return
    measures = [name for name in QUALITY_MEASURES if name in set(quality_rows["metric"])]
    means = quality_rows.groupby(["augmenter", "metric"], sort=False)["value"].mean().unstack()
    means = means.reindex(quality_rows["augmenter"].unique())
    # All generators share a fold's floor and ceiling, but a generator may be missing folds.
    bounds = quality_rows.drop_duplicates(["seed", "fold", "metric"]).groupby("metric")
    rows = [
        [view.names.get_augmenter(name).title, *map(format_number, row[measures])]
        for name, row in means.iterrows()
    ]
    for name, column in (
        ("Floor (independent columns)", "floor"),
        ("Ceiling (real data)", "ceiling"),
    ):
        rows.append([name, *map(format_number, bounds[column].mean()[measures])])
    yield ReportTable(
        view.get_file_stem("quality"),
        f"Quality of the synthetic data on {view.display_name}",
        join_sentences(
            view.design.format_caption("Means"),
            *(_define_measure(*QUALITY_MEASURES[name]) for name in measures),
            f"Computed on {MAX_COLUMNS} random features."
            if view.dataset.features[MAX_COLUMNS:]
            else "",
        ),
        ["Generator", *(QUALITY_MEASURES[name].title for name in measures)],
        rows,
        footer_count=2,
    )


def _define_measure(title: str, definition: str) -> str:
    initial = definition[0].lower() if definition[1].islower() else definition[0]
    return f"{title}: {initial}{definition[1:]}"


def build_overlay_figures(view: DatasetView) -> Iterator[Block]:
    """Yield figures that compare the real and synthetic distributions of each augmenter."""
    overlays = view.results.overlays.get(view.dataset.label, {})
    labels = dict.fromkeys(
        method.augmenter for method in view.manifest.arms if not method.copies_rows
    )
    names = [label for label in labels if label in overlays]
    for name, suffix in zip(names[:MAX_OVERLAY_COUNT], to_figure_suffixes(names), strict=False):
        overlay = overlays[name]
        stem = view.dataset.file
        augmenter = view.names.get_augmenter(name).inline
        embeddings = {}
        if overlay["pca"]:
            embeddings[f"PCA ({sum(overlay['pca']['explained']):.0%} of variance)"] = overlay["pca"]
        if overlay["tsne"]:
            embeddings["t-SNE"] = overlay["tsne"]
        sample = (
            f"{overlay['rows']:,} real training rows of the first fold, and as many synthetic rows"
        )
        if embeddings:
            is_subsampled = overlay["tsne"] and overlay["tsne"]["rows"] < overlay["rows"]
            yield FigureSpec(
                f"{stem}-overlay_{suffix}",
                f"Two-dimensional embeddings of real data and of {augmenter}",
                f"Contours enclose 50% and 90% of the smoothed density of {sample}"
                + (f" ({overlay['tsne']['rows']} of each for t-SNE)." if is_subsampled else "."),
                "overlays",
                {"maps": embeddings},
            )
        if columns := _convert_dates_to_years(view, overlay["columns"]):
            yield FigureSpec(
                f"{stem}-columns_{suffix}",
                f"The features in which {augmenter} differs most from the real data",
                f"Smoothed distributions of {sample}. Extreme values and rare levels are omitted.",
                "columns",
                {"columns": columns},
            )


def _convert_dates_to_years(
    view: DatasetView, columns: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Convert the axis limits of an overlay's date columns from days since 1970 to years."""
    profile = view.results.profiles.get(view.dataset.label)
    profile_columns = profile["columns"] if profile else []
    date_columns = {column["name"] for column in profile_columns if column["kind"] == "date"}
    return [
        column | {"limits": [1970 + days / 365.2425 for days in column["limits"]]}
        if column["name"] in date_columns
        else column
        for column in columns
    ]


def build_row_count_table(view: DatasetView) -> Iterator[Block]:
    """Yield the table of real, requested and produced training rows per class, if any."""
    augmentation = view.filter_rows(view.results.augmentation)
    counts = augmentation[["real", "requested", "produced"]].astype(float)
    keys = [augmentation[name] for name in ("augmenter", "amount", "class")]
    means = counts.groupby(keys, sort=False).mean()
    is_changed = (means[["requested", "produced"]].fillna(0) != 0).any(axis=1)
    row_mask = is_changed.groupby(level=[0, 1]).transform("any") | means["requested"].notna()
    rows = [
        [
            view.names.format_method(augmenter, amount).title,
            label,
            format_number(real, 1),
            _format_row_change(requested),
            _format_row_change(produced),
        ]
        for (augmenter, amount, label), real, requested, produced in means[row_mask].itertuples(
            name=None
        )
    ]
    if rows:
        yield ReportTable(
            view.get_file_stem("rows"),
            f"Requested and produced training rows on {view.display_name}",
            f"{view.design.format_caption('Means')} Negative numbers are removed rows.",
            ["Method", "Class", "Real rows", "Requested", "Produced"],
            rows,
            stub_count=2,
            is_collapsed=True,
        )


def _format_row_change(row_count: float) -> str:
    return MISSING_TEXT if pd.isna(row_count) else format_signed(row_count, 1)

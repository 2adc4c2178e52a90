"""Features, hyperparameters and methods selected on the inner folds."""

from collections.abc import Iterator

import pandas as pd

from bench.report.document import Block, ChartSeries, FigureSpec, ReportTable
from bench.report.formatting import format_percent, format_truncation_note, join_sentences
from bench.report.view import DatasetView
from bench.text import format_list

MAX_SERIES_COUNT = 12
MAX_CHOICE_COUNT = 6
MAX_NUMERIC_CHOICE_LENGTH = 8
MAX_EXPANDED_ROWS = 12


def build_selection_blocks(view: DatasetView) -> Iterator[Block]:
    """Yield the feature selection curve and the table of selection frequencies."""
    curve = view.filter_rows(view.results.selection).dropna(subset="value")
    if len(curve):
        augmenter, amount, metric = curve.iloc[0][["augmenter", "amount", "metric"]]
        curve = curve[(curve["augmenter"] == augmenter) & (curve["amount"] == amount)]
        method = view.names.format_method(augmenter, amount).inline
        series = []
        for index, (name, rows) in enumerate(curve.groupby("classifier", sort=False)):
            means = rows.groupby("n_features")["value"].mean()
            label = view.names.get_classifier(name).title
            series.append(ChartSeries(label, means.index.to_numpy(int), means.to_numpy(), index))
        feature_counts = sorted({int(count) for line in series for count in line.x})
        yield FigureSpec(
            view.get_file_stem("selection_curve"),
            "Score against the number of features",
            join_sentences(
                f"Inner-fold scores with {method}. They guided the selection and "
                "are therefore optimistic.",
                format_truncation_note(MAX_SERIES_COUNT, len(series), "classifiers"),
            ),
            "lines",
            {
                "series": series[:MAX_SERIES_COUNT],
                "xlabel": "Number of features",
                "ylabel": f"{view.names.format_metric(metric).title}, inner folds",
                "ticks": [(count, str(count)) for count in feature_counts],
            },
        )
    choices = view.filter_rows(view.results.choices)
    selected_features = choices[choices["step"] == "select"]
    if len(selected_features):
        yield _build_frequency_table(view, selected_features)


def _build_frequency_table(view: DatasetView, selected_features: pd.DataFrame) -> ReportTable:
    fits = selected_features.drop_duplicates(["augmenter", "amount", "classifier", "seed", "fold"])
    fits = fits["classifier"].value_counts(sort=False)
    counts = selected_features.groupby(["choice", "classifier"]).size().unstack(fill_value=0)
    frequencies = counts.reindex(view.dataset.features, fill_value=0)[fits.index] / fits
    frequencies = frequencies.iloc[(-frequencies.mean(axis=1)).argsort(kind="stable")]
    return ReportTable(
        view.get_file_stem("selected_features"),
        f"Feature selection frequencies on {view.display_name}",
        f"Percentage of each classifier's fits, over methods and {view.design.splits_phrase}.",
        ["Feature", *(view.names.get_classifier(label).title for label in frequencies.columns)],
        [
            ["Selected features (mean)", *(f"{total:.1f}" for total in frequencies.sum())],
            *(
                [name, *map(format_percent, row)]
                for name, *row in frequencies.itertuples(name=None)
            ),
        ],
    )


def build_choice_table(view: DatasetView) -> Iterator[Block]:
    """Yield a table of the values selected for each hyperparameter, if there are any."""
    choices = view.filter_rows(view.results.choices)
    choices = choices[choices["step"] != "select"]
    # A classifier's choices are pooled over methods to limit the length of the table.
    is_shared = choices.groupby(["step", "setting"])["augmenter"].transform("nunique") > 1
    augmenters = choices["augmenter"].mask(
        is_shared & choices["step"].isin(["tune", "classify"]), ""
    )
    groups = choices.assign(owner=augmenters).groupby(
        ["owner", "classifier", "setting"], sort=False
    )
    rows = [
        [
            _format_component(view, *labels),
            "method" if setting == "arm" else setting,
            _summarize_choices(
                group["choice"].map(view.names.format_choice)
                if setting == "arm"
                else group["choice"]
            ),
        ]
        for (*labels, setting), group in groups
    ]
    if rows:
        yield ReportTable(
            view.get_file_stem("choices"),
            f"Settings selected within the training sets on {view.display_name}",
            "Each value with its number of fits.",
            ["Method or classifier", "Setting", "Choices"],
            sorted(rows, key=lambda row: row[0]),
            stub_count=2,
            has_prose=True,
            is_collapsed=len(rows) > MAX_EXPANDED_ROWS,
        )


def _format_component(view: DatasetView, augmenter: str, classifier: str) -> str:
    names = view.names.get_augmenter(augmenter), view.names.get_classifier(classifier)
    return (
        f"{names[0].title} with {names[1].inline}"
        if augmenter and classifier
        else names[not augmenter].title
    )


def _summarize_choices(choices: pd.Series) -> str:
    """Format the frequency of each value, or the median and range of many or long numbers."""
    counts = choices.value_counts()
    numbers = pd.to_numeric(choices, errors="coerce")
    if numbers.notna().all() and (
        len(counts) > MAX_CHOICE_COUNT or choices.str.len().max() > MAX_NUMERIC_CHOICE_LENGTH
    ):
        return f"median {numbers.median():.4g}, from {numbers.min():.4g} to {numbers.max():.4g}"
    return format_list((f"{value} ({n}×)" for value, n in counts.items()), MAX_CHOICE_COUNT)

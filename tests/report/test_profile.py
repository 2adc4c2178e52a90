"""Stored data summaries are accurate, bounded in size, and suppress small counts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import spearmanr

from bench.data.tabular_data import TabularData
from bench.migrations.format1 import suppress_profile_counts
from bench.profiling.levels import list_disclosable_levels
from bench.profiling.overlay import build_overlay
from bench.profiling.profile import build_profile
from bench.report.build import run_render_job
from bench.report.document import FigureSpec
from bench.report.sections.data import build_dataset_blocks
from bench.results.manifest import DatasetRecord


def make_tabular_data(X, y, **options):
    classes = tuple("abcdefgh"[: max(y) + 1])
    return TabularData(pd.DataFrame(X), np.asarray(y), classes, "y", np.arange(len(y)), **options)


def make_dataset(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    x = rng.normal(size=row_count) + y
    level = pd.Categorical(rng.choice(["p", "q"], row_count))
    return pd.DataFrame({"x": x, "z": x + rng.normal(size=row_count), "level": level}), y


def test_profile_statistics_match_pandas_and_scipy():
    X, y = make_dataset()
    X.loc[:20, "x"] = np.nan
    data_profile = build_profile(make_tabular_data(X, y))
    numeric_summary, _, categorical_summary = data_profile["columns"]
    second_class_rows = X[y == 1]
    assert numeric_summary["by_class"][2]["mean"] == pytest.approx(
        second_class_rows["x"].mean(), abs=0.005
    )
    assert numeric_summary["by_class"][2]["sd"] == pytest.approx(
        second_class_rows["x"].std(), abs=0.005
    )
    assert numeric_summary["by_class"][2]["median_iqr"] == pytest.approx(
        [*second_class_rows["x"].quantile([0.5, 0.25, 0.75])], abs=0.005
    )
    assert numeric_summary["lines"][0]["counts"] == [21, 11, 10]
    assert [line["counts"][2] for line in categorical_summary["lines"]] == [
        *second_class_rows["level"].value_counts().sort_index()
    ]
    rho = spearmanr(X["x"], X["z"], nan_policy="omit").statistic
    assert data_profile["correlations"]["matrix"][0][1] == pytest.approx(rho, abs=0.005)


def test_profile_small_class_does_not_affect_totals():
    X, y = make_dataset()
    y[:3] = 2
    X_modified = X.assign(x=np.where(y == 2, 99.0, X["x"]), level=X["level"].where(y != 2, "q"))
    assert build_profile(make_tabular_data(X, y)) == build_profile(make_tabular_data(X_modified, y))


def test_profile_few_observed_values_suppresses_class_and_total():
    X, y = make_dataset()
    X.loc[(y == 1) & (X.index > 3), "x"] = np.nan
    total_summary, first_class_summary, second_class_summary = build_profile(
        make_tabular_data(X, y)
    )["columns"][0]["by_class"]
    assert (total_summary, second_class_summary) == (None, None)
    assert first_class_summary


def test_profile_level_of_single_subject_is_suppressed():
    X, y = make_dataset()
    X["level"] = pd.Categorical(["Winterbottom"] * 10 + ["common"] * 290)
    data_profile = build_profile(make_tabular_data(X, y, groups=np.arange(300) // 10))
    assert "Winterbottom" not in json.dumps(data_profile)


def test_profile_violin_range_covers_rare_class_in_tail():
    y = np.r_[np.zeros(5000, int), np.ones(12, int)]
    x = np.random.default_rng(0).normal(size=len(y)) + 30 * y
    assert sum(build_profile(make_tabular_data({"x": x}, y))["violins"][0]["densities"][1]) > 0.9


def test_profile_many_columns_and_levels_has_bounded_size():
    rng = np.random.default_rng(0)
    X = {f"x{index}": rng.normal(size=6000) for index in range(400)}
    X = {"code": pd.Categorical((np.arange(6000) % 1000).astype(str))} | X
    assert len(json.dumps(build_profile(make_tabular_data(X, np.arange(6000) % 2)))) < 100_000


EDGE_CASE_COLUMNS = {
    "constant": lambda rng: np.full(60, 3.0),
    "empty": lambda rng: np.full(60, np.nan),
    "huge": lambda rng: rng.normal(size=60) * 1e100,
    "minute": lambda rng: rng.normal(size=60) * 1e-30,
    "offset": lambda rng: 1e15 + rng.integers(0, 3, 60),
    "flag": lambda rng: (rng.random(60) < 0.05) * 1.0,
    "day": lambda rng: rng.integers(-20_000, 20_000, 60) * 1.0,
    "unique": lambda rng: pd.Categorical(np.arange(60).astype(str)),
}


@pytest.mark.parametrize("edge_case", EDGE_CASE_COLUMNS)
def test_profile_edge_case_column_serializes_and_renders(edge_case):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = pd.DataFrame(
        {edge_case: EDGE_CASE_COLUMNS[edge_case](rng), "twin": EDGE_CASE_COLUMNS[edge_case](rng)}
    )
    data_profile = json.loads(
        json.dumps(build_profile(make_tabular_data(X, y, date_columns=("day",))), allow_nan=False)
    )
    record = DatasetRecord(
        **{"label": "d", "file": "d", "hash": "", "target": "y", "features": list(X)},
        **{"positive": "b", "ordered": False, "groups": None, "test_to_train": 0.25},
        **{
            "design": {"kind": "k_fold", "folds": 5, "seeds": [0]},
            "test": "none",
            "trained_on": 48,
        },
        classes={"a": 30, "b": 30},
    )
    jobs = [
        (block.chart, block.data)
        for block in build_dataset_blocks(record, data_profile)
        if isinstance(block, FigureSpec)
    ]
    if edge_case != "empty":
        overlay_data = json.loads(json.dumps(build_overlay(X, y, X, y, 0), allow_nan=False))
        jobs += [
            ("overlays", {"maps": {key: overlay_data[key]}})
            for key in ("pca", "tsne")
            if overlay_data[key]
        ]
        jobs += (
            [("columns", {"columns": overlay_data["columns"]})] if overlay_data["columns"] else []
        )
    assert jobs or edge_case in ("constant", "empty")
    assert all(run_render_job(job)[0].startswith(b"%PDF") for job in jobs)


def test_overlay_shifted_column_ranks_first_and_reduces_overlap():
    (real_rows, y) = make_dataset()
    (synthetic_rows, _) = make_dataset(seed=1)
    unshifted_overlay = build_overlay(real_rows, y, synthetic_rows, y, 0)
    shifted_overlay = build_overlay(
        real_rows, y, synthetic_rows.assign(z=synthetic_rows["z"] + 3), y, 0
    )

    def compute_overlap(grids):
        real_density, synthetic_density = (
            np.divide(grids[source], np.sum(grids[source])) for source in ("real", "synthetic")
        )
        return np.minimum(real_density, synthetic_density).sum()

    assert shifted_overlay["columns"][0]["name"] == "z"
    for projection in ("pca", "tsne"):
        assert (
            compute_overlap(shifted_overlay[projection])
            < 0.7
            < compute_overlap(unshifted_overlay[projection])
        )


def test_overlay_matches_class_proportions_of_synthetic_rows():
    (real_rows, y) = make_dataset()
    (synthetic_rows, _) = make_dataset(seed=1)
    real_rows["x"] += 10 * y
    minority_rows = synthetic_rows[y == 1].assign(x=lambda rows: rows["x"] + 10)
    overlay_data = build_overlay(real_rows, y, minority_rows, y[y == 1], 0)
    assert overlay_data["rows"] == 150
    assert overlay_data["columns"][0]["distance"] < 0.2


def test_overlay_single_outlier_is_suppressed():
    rng = np.random.default_rng(0)
    y = np.zeros(60, int)
    real_rows = pd.DataFrame(rng.normal(size=(60, 2)) * 0.01, columns=["a", "b"])
    real_rows.iloc[0] = 5
    grid = np.array(build_overlay(real_rows, y, real_rows, y, 0)["pca"]["real"])
    assert np.ptp(np.flatnonzero(grid.any(axis=0))) < 12


def test_overlay_too_few_rows_is_empty():
    X, y = make_dataset()
    for row_count in (0, 6):
        overlay_data = build_overlay(X, y, X[:row_count], y[:row_count], 0)
        assert (overlay_data["pca"], overlay_data["tsne"], overlay_data["columns"]) == (
            None,
            None,
            [],
        )


def test_profile_site_groups_do_not_count_as_subjects():
    X, y = make_dataset()
    site_grouped_data = make_tabular_data(
        X, y, groups=np.arange(300) % 3, groups_are_subjects=False
    )
    assert build_profile(site_grouped_data) == build_profile(make_tabular_data(X, y))


def test_profile_and_overlay_omit_identifier_levels():
    X, y = make_dataset()
    X["key"] = pd.Categorical([f"MRN{row // 30}" for row in range(300)])
    tabular_data = make_tabular_data(X, y, private_columns=("key",))
    overlay_data = build_overlay(
        X,
        y,
        X.assign(key=X["key"].where(y == 0, "MRN0")),
        y,
        0,
        list_disclosable_levels(tabular_data),
    )
    assert "MRN" not in json.dumps([build_profile(tabular_data), overlay_data])
    assert ["p", "q"] in [column.get("levels") for column in overlay_data["columns"]]


def compute_sum_bounds(counts, class_sizes, weights):
    """Return the minimum and maximum of a weighted sum of counts, given the published counts."""
    line_count = counts.shape[0]
    class_count = len(class_sizes)
    has_total = np.isfinite(counts[:, 0])
    constraint_matrix = np.vstack(
        [
            np.kron(np.eye(line_count), np.ones(class_count))[has_total],
            np.tile(np.eye(class_count), line_count),
        ]
    )
    cell_bounds = [(0, None) if np.isnan(count) else (count, count) for count in counts[:, 1:].flat]
    totals = np.r_[counts[has_total, 0], class_sizes]
    return [
        sign
        * linprog(
            sign * weights.ravel(), A_eq=constraint_matrix, b_eq=totals, bounds=cell_bounds
        ).fun
        for sign in (1, -1)
    ]


@pytest.mark.parametrize("seed", range(25))
def test_profile_counts_below_five_cannot_be_read_or_inferred(seed):
    rng = np.random.default_rng(seed)
    class_sizes = rng.integers(5, 40, rng.integers(2, 5))
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    level_probabilities = rng.dirichlet(np.full(rng.integers(3, 7), 0.8))
    codes = rng.choice(len(level_probabilities), len(y), p=level_probabilities) - 1
    X = {
        "level": pd.Categorical.from_codes(codes, list("pqrstu")),
        "number": np.where(codes < 0, np.nan, rng.normal(size=len(y))),
        "flag": (codes == 0) * 1.0,
    }
    data_profile = build_profile(make_tabular_data(X, y))
    assert not {1, 2, 3, 4} & set(data_profile["missing"].values())
    assert len(data_profile["columns"]) == len(X)
    for column in data_profile["columns"]:
        counts = np.array([line["counts"] for line in column["lines"]], float)
        if column["kind"] == "numeric" and len(counts):
            counts = np.vstack([counts, data_profile["sizes"] - counts])
        assert not np.isin(counts, [1, 2, 3, 4]).any()
        is_suppressed = np.isnan(counts[:, 1:]) if len(counts) else np.zeros((0, 0), bool)
        cell_indices = np.indices(is_suppressed.shape)
        sum_masks = [
            (cell_indices[0] == line) & (cell_indices[1] == class_index)
            for line, class_index in np.argwhere(is_suppressed)
        ]
        sum_masks += [
            is_suppressed & (axis == index)
            for axis in cell_indices
            for index in np.unique(axis[is_suppressed])
        ]
        for sum_mask in sum_masks:
            lower_bound, upper_bound = compute_sum_bounds(counts, class_sizes, sum_mask * 1.0)
            assert upper_bound > 4.5, (column, lower_bound, upper_bound)


def test_profile_suppresses_only_small_and_complementary_counts():
    y = np.repeat([0, 1, 2], 40)
    level = np.tile(np.repeat(list("pqr"), [20, 10, 10]), 3)
    level[-8:] = "p"
    lines = build_profile(make_tabular_data({"level": pd.Categorical(level)}, y))["columns"][0][
        "lines"
    ]
    assert [line["counts"] for line in lines] == [
        [68, 20, 20, 28],
        [30, None, 10, None],
        [22, None, 10, None],
    ]


def test_format_1_profile_suppresses_small_counts_and_identifiers():
    def make_column_summary(name, levels, *by_class):
        counts = [np.sum(by_class, axis=0).tolist(), *by_class]
        return {"name": name, "kind": "categorical", "levels": levels, "by_class": counts} | {
            "missing": [0, 0, 0]
        }

    columns = [
        make_column_summary("key", ["a1", "b2"], [6, 0, 44], [0, 6, 44]),
        make_column_summary("ward", ["p", "q"], [48, 2, 0], [30, 20, 0]),
    ]
    stored_profile = {"rows": 100, "sizes": [100, 50, 50], "missing": {}, "columns": columns}
    key, ward = suppress_profile_counts(stored_profile)["columns"]
    assert (key["levels"], [line["level"] for line in key["lines"]]) == ([], [None])
    assert [line["counts"] for line in ward["lines"]] == [[78, None, None], [22, None, None]]


def make_nested_wards(counts, design):
    """Return rows with the (negative, positive) `counts` of each ward. Its initial is its site."""
    rows = [(ward, y) for ward in counts for y in (0, 1) for _ in range(counts[ward][y])]
    wards, y = zip(*rows, strict=True)
    sites = pd.Categorical([ward[0] for ward in wards])
    options = {"sites": sites} if design == "sites" else {"test_mask": np.asarray(sites == "b")}
    return make_tabular_data(pd.DataFrame({"ward": pd.Categorical(wards)}), np.array(y), **options)


@pytest.mark.parametrize("design", ["sites", "fixed test set"])
@pytest.mark.parametrize(
    ("first_ward_counts", "has_totals", "has_class_counts"),
    [((30, 6), True, True), ((30, 2), True, False), ((2, 0), False, False)],
)
def test_profile_feature_nested_in_cohorts_reveals_no_small_count_by_subtraction(
    design, first_ward_counts, has_totals, has_class_counts
):
    counts = {"a1": first_ward_counts, "a2": (25, 20), "b1": (20, 7), "b2": (35, 25)}
    profile = build_profile(make_nested_wards(counts, design))
    by_class = [line["counts"] for line in profile["columns"][0]["lines"]]
    by_cohort, *outcome = profile["cohorts"]["columns"]
    assert len(by_class) >= 3
    # Subtracting the counts of ward a2 from those of its site would give the counts of ward a1.
    assert all((total is not None) == has_totals for total, *_ in by_class)
    assert all((count is not None) == has_class_counts for _, *line in by_class for count in line)
    assert all((None not in line["counts"]) == has_totals for line in by_cohort["lines"])
    assert bool(outcome) == has_class_counts

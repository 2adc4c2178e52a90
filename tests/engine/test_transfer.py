"""`transfer` through whole runs: reading the source, overlap, prediction and the report."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bench
from bench.api import load_suite

FEATURES = [f"x{index}" for index in range(6)]
DATASET = {"path": "clinic.csv", "target": "outcome", "positive": "ill", "group": "patient_id"}


def make_cohort(row_count, seed, intercept=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 6)).round(3), columns=FEATURES)
    log_odds = frame.sum(axis=1) * 0.8 + intercept
    return frame.assign(
        patient_id=[f"P{seed}{index:04}" for index in range(row_count)],
        outcome=np.where(rng.logistic(log_odds) > 0, "ill", "well"),
    )


LOCAL = make_cohort(60, 1)
SOURCE = make_cohort(300, 2, intercept=-1.5)


def write_suite(project, source=SOURCE, local=LOCAL, dataset=None, params=None, **suite_keys):
    project.write_dataset(local)
    source.to_csv("other.csv", index=False)
    entry = {"use": "transfer", "params": {"path": "other.csv"} | (params or {})}
    defaults = {
        "datasets": [DATASET | (dataset or {})],
        "augmenters": [entry],
        "classifiers": ["logistic"],
        "metrics": ["roc_auc"],
    }
    return project.write_suite(**defaults | suite_keys)


def fit_model(suite, augmenter="transfer"):
    return bench.fit(suite, augmenter=augmenter, jobs=0, progress=False)


def get_source(suite):
    (source,) = load_suite(suite)[1].datasets[0].sources.values()
    return source


def test_transfer_model_matches_weighted_sklearn_fit_with_indicator(project):
    model = fit_model(write_suite(project, params={"weight": 0.5}))
    pooled = pd.concat([LOCAL, SOURCE])
    is_source = np.arange(len(pooled)) >= len(LOCAL)

    def standardize(frame):
        return ((frame[FEATURES] - LOCAL[FEATURES].mean()) / LOCAL[FEATURES].std(ddof=0)).to_numpy()

    reference = LogisticRegression(tol=1e-8).fit(
        np.column_stack([standardize(pooled), is_source]),
        pooled["outcome"],
        np.where(is_source, 0.5, 1),
    )
    expected = reference.predict_proba(np.column_stack([standardize(LOCAL), np.zeros(len(LOCAL))]))
    assert model.predict_proba(LOCAL[FEATURES]) == pytest.approx(expected, abs=2e-3)
    terms = model.equation_.terms.set_index("feature")["coefficient"]
    log_odds = terms[""] + LOCAL[FEATURES] @ terms[FEATURES]
    assert 1 / (1 + np.exp(-log_odds.to_numpy())) == pytest.approx(expected[:, 0], abs=2e-3)


def test_transfer_run_tests_only_local_rows_and_reports_source(project):
    source = pd.concat([SOURCE, LOCAL[:4]]).drop(columns="x5").rename(columns={"x0": "first"})
    source["outcome"] = source["outcome"].map({"ill": "D", "well": "A"})
    params = {
        "rename": {"first": "x0"},
        "recode": {"outcome": {"D": "ill", "A": "well"}},
        "in_both": "leave_out",
    }
    write_suite(project, source, params=params)
    results = project.run_suite(report=True)
    assert results.failures.empty and results.quality.empty
    predictions = results.predictions["clinic"]
    assert sorted(predictions["row"][predictions["augmenter"] == "transfer"]) == list(range(60))
    assert results.augmentation.query("augmenter == 'transfer'")["produced"].sum() == 3 * 300
    text = " ".join((project.output_directory / "report.html").read_text("utf-8").split())
    assert (
        "real records, taken from other.csv. The source had 300 rows, after exclusion of 4" in text
    )
    assert "That source lacked x5" in text
    files = [path for path in project.output_directory.rglob("*") if path.is_file()]
    assert not [path for path in files if b"P20001" in path.read_bytes()]


def test_transfer_edited_source_invalidates_cache_and_inverted_labels_get_no_weight(project):
    write_suite(project)
    choices = project.run_suite().choices.query("setting == 'source_weight'")["choice"]
    assert len(choices) == 3 and (choices.astype(float) > 0).all()
    write_suite(
        project, SOURCE.assign(outcome=SOURCE["outcome"].map({"ill": "well", "well": "ill"}))
    )
    scores = project.run_suite().scores.query("metric == 'brier'").groupby("augmenter")["value"]
    actual, expected = (scores.get_group(name).tolist() for name in ("transfer", "none"))
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shared_rows", "dataset", "expected_message"),
    [
        (make_cohort(3, 9).assign(patient_id=LOCAL["patient_id"].str.lower()), {}, "'patient_id'"),
        (make_cohort(3, 9).assign(patient_id=LOCAL["patient_id"]), {"group": None}, "'patient_id'"),
        (
            make_cohort(3, 9).assign(patient_id=LOCAL["patient_id"]),
            {"group": None, "drop": ["patient_id"], "checks": False},
            "'patient_id'",
        ),
        (LOCAL[:3].assign(patient_id=["Q1", "Q2", "Q3"]), {}, "copies of one record"),
        (make_cohort(30, 3)[:3], {"test": {"path": "test.csv"}}, "test.csv.* and other.csv"),
    ],
    ids=[
        "declared identifier",
        "undeclared identifier",
        "unchecked identifier",
        "duplicate",
        "external test row",
    ],
)
def test_source_shared_subject_is_rejected_or_excluded(
    project, shared_rows, dataset, expected_message
):
    make_cohort(30, 3).to_csv("test.csv", index=False)
    source = pd.concat([SOURCE, shared_rows])
    with pytest.raises(bench.InputError, match=f"{expected_message}.* shares 3 subjects"):
        get_source(write_suite(project, source, dataset=dataset))
    suite = write_suite(project, source, dataset=dataset, params={"in_both": "leave_out"})
    assert get_source(suite).X["x0"].tolist() == SOURCE["x0"].tolist()


def test_source_different_people_keeps_equal_identifiers_but_not_duplicates(project):
    source = pd.concat([SOURCE, LOCAL[:3]]).assign(
        patient_id=make_cohort(303, 1)["patient_id"].values
    )
    suite = write_suite(project, source, params={"in_both": "different_people"})
    assert len(get_source(suite).y) == 300


@pytest.mark.parametrize(
    ("source", "params", "expected_message"),
    [
        (SOURCE.drop(columns="outcome"), {}, "other.csv lacks 'outcome'.*`params.rename`"),
        (SOURCE.drop(columns=FEATURES), {}, "has none of the features"),
        (SOURCE.assign(outcome=SOURCE["outcome"].str[0]), {}, "`params.recode`"),
        (SOURCE.assign(x1=SOURCE["x1"].abs() * 1000 + 500), {}, "x1 .* in another unit"),
        (LOCAL, {"in_both": "different_people"}, "same rows as the dataset's clinic.csv"),
        (SOURCE, {"path": "absent.csv"}, "absent.csv"),
        (SOURCE, {"path": None}, "exactly one of `path` and `by`"),
        (SOURCE, {"path": None, "by": "x0"}, "`keep` has no condition on 'x0'"),
    ],
)
def test_source_invalid_input_raises_input_error(project, source, params, expected_message):
    with pytest.raises(bench.InputError, match=expected_message):
        get_source(write_suite(project, source, params=params))


def test_source_by_takes_eligible_rows_of_other_sites(project):
    local = pd.concat([LOCAL.assign(site="north"), SOURCE.assign(site="south")])
    dataset = {"keep": {"site": ["north"], "x0": {"min": -1}}}
    suite = write_suite(project, local=local, dataset=dataset, params={"path": None, "by": "site"})
    assert get_source(suite).X["x0"].tolist() == SOURCE["x0"][SOURCE["x0"] >= -1].tolist()


def test_transfer_nested_steps_run_with_new_levels_and_missing_values(project):
    rng = np.random.default_rng(0)
    local = LOCAL.assign(ward=rng.choice(["a", "b", "c", None], 60))
    source = SOURCE.assign(ward=rng.choice(["a", "b", "c", "d"], 300, p=[0.3, 0.3, 0.3, 0.1]))
    transfer = {"use": "transfer", "params": {"path": "other.csv", "weight": 0.5}}
    subsampled = {"use": "transfer", "params": transfer["params"] | {"subsample": True}}
    classifiers = [
        {"use": "logistic", "recalibrate": True, "preprocess": {"select": {"features": 1}}},
        {
            "use": "lightgbm",
            "params": {"n_estimators": 3, "min_child_samples": 3},
            "preprocess": {"encode": "none"},
        },
        {"use": "decision_tree", "params": {"monotonic_cst": {"x0": 1}}},
        "knn",
    ]
    write_suite(
        project,
        source,
        local,
        augmenters=[
            transfer | {"tune": {"max_rows": [20, 100]}, "label": "tuned"},
            {"chain": [subsampled, "smote"], "label": "chained"},
            "auto",
        ],
        classifiers=classifiers,
        preprocess={"indicators": True},
        cv={"holdout": 0.3, "seeds": [0], "inner_folds": 2},
    )
    results = project.run_suite()
    assert results.failures.empty, set(results.failures["message"])
    skipped = {(entry.augmenter, entry.classifier) for entry in results.manifest.left_out}
    assert skipped == {("tuned", "knn")}
    assert set(results.importance["feature"]) == {*FEATURES, "ward"}


def test_transfer_coefficient_intervals_include_sampling_error_of_source(project):
    report = {"model": {"augmenter": "transfer", "classifier": "logistic"}, "bootstrap": 40}
    write_suite(project, local=LOCAL[:20], params={"weight": 1}, report=report)
    slopes = project.run_suite().coefficients.set_index("feature").loc[FEATURES]
    # With 320 rows the Wald width is about 0.65; resampling only the local 20 gives about 0.15.
    assert (slopes["ci_high"] - slopes["ci_low"]).mean() > 0.45


def test_sample_transfer_refuses_to_write_real_rows(project):
    with pytest.raises(bench.InputError, match="adds real rows of another cohort"):
        bench.sample(write_suite(project), "transfer", 10)

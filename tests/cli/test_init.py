import json

import numpy as np
import pandas as pd
import pytest

from bench.cli.inspection import format_inspection, inspect_table
from bench.data.options import TableOptions
from bench.engine.export import as_user_frame
from bench.suite.document import read_document
from support.clinic_table import (
    assert_table_matches_frame,
    init_and_load,
    load_table,
    make_mixed_type_frame,
)

FRAME = make_mixed_type_frame(120)


@pytest.fixture
def initializer(tmp_path):
    """Function that returns the starter suite for a frame and the dataset that it loads."""

    def init_from_frame(frame, name="t.csv", **options):
        frame.to_csv(tmp_path / name, index=False)
        return init_and_load(tmp_path / name, tmp_path, **options)

    return init_from_frame


def test_init_suite_has_control_methods_and_loads_dataset(initializer):
    suite, table = initializer(FRAME)
    method_names = [
        entry if isinstance(entry, str) else entry["use"] for entry in suite["augmenters"]
    ]
    assert method_names[:4] == ["class_weight", "tuned_threshold", "random_over", "smote"]
    assert "distil" in method_names and "preprocess" not in suite
    assert suite["classifiers"] == ["logistic", "lightgbm"]
    assert suite["datasets"][0]["path"] == "../t.csv"
    assert_table_matches_frame(table, FRAME)


def test_init_groups_repeated_identifier_and_marks_outlier_code_missing(initializer):
    frame = FRAME.assign(name=[f"S{n // 4:02}_{n % 4}" for n in range(120)])
    frame.loc[0, "age"] = 999
    _, table = initializer(frame)
    assert list(table.groups) == [n // 4 for n in range(120)]
    assert list(np.flatnonzero(table.X["age"].isna())) == [0]


@pytest.mark.parametrize(
    "text", ["a: b # c", "null", "007", "1e3", "[x", "é\u2028\x85x: 1", "*a", '"']
)
def test_init_quotes_yaml_special_text(initializer, text):
    frame = FRAME.replace({"outcome": {"yes": f"{text}!"}}).rename(columns={"age": f"{text}!"})
    frame = frame.assign(**{f"id {text}": range(120)})
    suite, table = initializer(frame, "a #1 {b}.csv", positive=f"{text}!", drop=[f"{text}!"])
    assert list(suite) == ["datasets", "augmenters", "classifiers", "metrics", "cv"]
    assert (table.class_counts[table.positive], table.X.shape[1]) == (40, 5)


def test_init_adapts_folds_and_amounts_to_class_sizes(initializer):
    assert initializer(FRAME.assign(outcome=[1] * 3 + [0] * 117))[0]["cv"]["folds"] == 3
    balanced_suite, _ = initializer(FRAME.assign(outcome=[1, 0] * 60))
    assert {"use": "smote", "ratio": [1.0]} in balanced_suite["augmenters"]


def test_init_adapts_metrics_and_preprocessing_to_data(initializer):
    rare_class_frame = FRAME.assign(
        outcome=[1] * 5 + [0] * 115, age=FRAME["age"].mask(FRAME.index % 3 == 0)
    )
    suite, _ = initializer(rare_class_frame)
    assert suite["preprocess"] == {"indicators": True}
    assert "auprc" in suite["metrics"] and "sensitivity" not in suite["metrics"]


def test_suite_class_label_keeps_trailing_zero(project, cli):
    project.write_dataset(FRAME.assign(outcome=np.resize(["250.1", "250.10", "250.1"], 120)))
    project.write_file(
        "s.yaml", "datasets:\n- {path: clinic.csv, target: outcome, positive: 250.10}"
    )
    assert read_document("s.yaml").content["datasets"][0]["positive"] == "250.10"
    _, stdout, _ = cli(
        "inspect", "clinic.csv", "--target=outcome", "--set=positive=250.10", "--json"
    )
    report = json.loads(stdout)
    assert report["classes"][report["positive"]] == 40


def test_inspect_reports_data_errors():
    frame = FRAME.replace({"outcome": {"yes": "ill"}}).assign(patient=np.arange(120) // 4)
    report = json.loads(
        json.dumps(inspect_table(frame, TableOptions(target="outcome")), allow_nan=False)
    )
    assert (report["rows"], report["classes"]) == (120, {"ill": 40, "no": 80})
    kinds = {
        name: (column["kind"], column["missing"]) for name, column in report["columns"].items()
    }
    assert kinds["creatinine"] == ("numeric", 2)
    assert kinds["site"] == ("categorical", 1)
    assert kinds["patient"] == ("identifier", 0)
    assert report["columns"]["seen"]["max"] == str(FRAME["seen"].max().date())
    text = format_inspection(report)
    assert "`positive`" in text
    assert "'patient' repeats" in text


def test_inspect_needs_no_target_and_strips_escape_characters():
    report = inspect_table(FRAME.assign(site="\x1b[2J"), TableOptions())
    assert (report["rows"], report["classes"]) == (120, {})
    assert "\x1b" not in format_inspection(report)


def test_export_restores_dates_integers_and_labels():
    frame = FRAME.dropna().reset_index(drop=True)
    table = load_table(frame)
    synthetic_rows = table.X.assign(age=table.X["age"] + 0.2, seen=table.X["seen"] - 0.3)
    exported = as_user_frame(table, synthetic_rows, pd.Series(frame["outcome"]))
    assert exported.to_csv() == frame.astype({"age": int}).to_csv()

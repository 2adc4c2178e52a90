"""`bench init` on problems that only the user can resolve."""

import io
import re

import numpy as np
import pytest

from bench.cli.init import build_starter_suite, prompt_for_answer
from bench.data.options import TableOptions
from bench.suite.document import read_document
from support.clinic_table import collect_data_errors, init_and_load, load_table, make_noise_frame

RNG = np.random.default_rng(0)
FRAME = make_noise_frame()
SODIUM = RNG.normal(140, 4, 200).round(1)
AMBIGUOUS_FRAMES = {
    "decimal slip": FRAME.assign(x=[1402, *SODIUM[1:]]),
    "two units": FRAME.assign(x=(SODIUM / np.resize([1, 1, 18], 200)).round(1)),
    "qualitative result": FRAME.assign(x=[*["NEG"] * 30, *SODIUM[30:]]),
    "date order": FRAME.assign(x=[f"0{n % 9 + 1}/0{n % 7 + 1}/2021" for n in range(200)]),
    "decimal mark": FRAME[["age", "outcome"]].assign(
        x=[f"{n % 9 + 1},{n + 100}" for n in range(200)]
    ),
    "nested outcome": FRAME.assign(x=(FRAME["outcome"] == "yes") & (RNG.random(200) < 0.6)),
    "positive class": FRAME.replace({"outcome": {"yes": "ill"}}),
    "one class": FRAME.replace({"outcome": {"no": None}}),
    "class of one row": FRAME.assign(
        outcome=["ask Dr Example", *np.resize(["I", "II", "III"], 199)]
    ),
}


def write_suite(frame, directory, prompt=None):
    frame.to_csv(directory / "t.csv", index=False)
    options = TableOptions(target="outcome")
    return build_starter_suite(directory / "t.csv", directory / "s.yaml", options, prompt)


def read_dataset_options(text, directory):
    (directory / "s.yaml").write_text(text)
    options = dict(read_document(directory / "s.yaml").content["datasets"][0])
    del options["path"]
    return options


@pytest.mark.parametrize("name", AMBIGUOUS_FRAMES)
def test_init_suspicion_stays_open_until_answer_is_uncommented(name, tmp_path):
    text, (open_error,) = write_suite(AMBIGUOUS_FRAMES[name], tmp_path)
    options = read_dataset_options(text, tmp_path)
    assert set(options) <= {"target", "positive"} and "Example" not in text
    if name != "class of one row":  # The splitter reports this one.
        assert collect_data_errors(tmp_path / "t.csv", **options) == [open_error.message]
    answers = re.findall(r"^    # (\w+: \S.*)$", text.partition("Open questions")[2], re.M)
    assert len(answers) == len(open_error.answers) > 0
    for answer in answers:
        options = read_dataset_options(text.replace(f"# {answer}", answer), tmp_path)
        assert len(load_table(tmp_path / "t.csv", **options).classes) >= 2


@pytest.mark.parametrize(
    ("replies", "expected_keys", "expected_open_count"),
    [
        ("2\n7\n1\n", {"allow": ["x"], "positive": "ill"}, 0),
        ("\n2\n", {"positive": "no"}, 1),
        ("", {}, 2),
    ],
)
def test_init_prompt_applies_replies_and_asks_each_question_once(
    replies, expected_keys, expected_open_count, tmp_path, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO(replies))
    frame = AMBIGUOUS_FRAMES["decimal slip"].replace({"outcome": {"yes": "ill"}})
    text, open_errors = write_suite(frame, tmp_path, prompt_for_answer)
    assert read_dataset_options(text, tmp_path) == {"target": "outcome", **expected_keys}
    assert len(open_errors) == expected_open_count


def test_init_free_text_label_stays_out_of_suite(tmp_path):
    frame = FRAME.copy()
    frame.loc[7, "outcome"] = "see letter of Dr Example"
    suite, table = init_and_load(frame, tmp_path)
    assert (suite["datasets"][0]["classes"], len(table.y)) == (["no", "yes"], 199)
    assert "Example" not in (tmp_path / "suites" / "s.yaml").read_text()


def test_init_placeholder_date_is_listed_as_missing(tmp_path):
    dates = ["9999-12-31", *(f"2021-03-{n % 28 + 1:02}" for n in range(199))]
    suite, _ = init_and_load(FRAME.assign(x=dates), tmp_path)
    assert suite["datasets"][0]["missing"] == {"x": ["9999-12-31"]}


def test_init_phone_number_among_measurements_stays_out_of_suite(tmp_path):
    _, table = init_and_load(FRAME.assign(x=["555-867-5309", *SODIUM[1:]]), tmp_path)
    assert list(np.flatnonzero(table.X["x"].isna())) == [0]
    assert "5309" not in (tmp_path / "suites" / "s.yaml").read_text()

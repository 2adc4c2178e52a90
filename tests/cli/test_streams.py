"""Terminal output, including closed pipes and escape characters."""

import pytest

from support.projects import GAUSSIAN_NB, make_clinic_frame


@pytest.mark.parametrize("arguments", [("schema",), ("run", "suite.yaml", "--jobs", 0)])
def test_cli_closed_output_pipe_exits_0(project, arguments):
    project.write_suite()
    process = project.start_command(*arguments)
    process.stdout.close()
    process.stderr.close()
    assert process.wait(300) == 0
    assert (project.output_directory / "report.html").exists() == (arguments[0] == "run")


def test_cli_strips_escape_characters_from_terminal_and_files(project, cli):
    red_escape = "\x1b[31m"
    frame = make_clinic_frame().rename(columns={"marker": f"mar{red_escape}ker"})
    project.write_dataset(frame.assign(outcome=frame["outcome"] + red_escape + "x"))
    dataset = {"path": "clinic.csv", "target": "outcome", "positive": f"ill{red_escape}x"}
    project.write_suite(
        name=f"my{red_escape}suite",
        datasets=[dataset | {"label": f"cli{red_escape}nic"}],
        augmenters=[{"use": "smote", "label": f"smo{red_escape}te"}],
        classifiers=[{"use": GAUSSIAN_NB, "label": f"bay{red_escape}es"}],
    )
    outputs = [
        cli("run", "suite.yaml", "--dry-run"),
        cli("run", "suite.yaml", "--jobs", 0, "--out", "out"),
        cli("inspect", "clinic.csv", "--target", "outcome"),
        cli("sample", "suite.yaml", "--augmenter", "other", "--rows", 1, "-o", "rows.csv"),
    ]
    assert [status for status, *_ in outputs] == [0, 0, 0, 2]
    assert not any("\x1b" in stdout + stderr for _, stdout, stderr in outputs)
    text_suffixes = (".md", ".txt", ".tex", ".html", ".yaml", ".json")
    text_paths = [
        path for path in (project.directory / "out").rglob("*") if path.suffix in text_suffixes
    ]
    assert text_paths
    assert [path.name for path in text_paths if b"\x1b" in path.read_bytes()] == []


@pytest.mark.parametrize("seed_count", [1000, 90])
def test_cli_task_count_above_limit_exits_2(project, cli, seed_count):
    # With 90 seeds, the limit is exceeded only once the inner folds are counted.
    grid = {"var_smoothing": [10.0**-power for power in range(1, 41)]}
    project.write_suite(
        augmenters=[{"use": "random_over", "rows": list(range(1, 21))}],
        classifiers=[{"use": GAUSSIAN_NB, "tune": grid}],
        cv={"folds": 5, "seeds": list(range(seed_count))},
    )
    status, _, stderr = cli("run", "suite.yaml", "--dry-run")
    assert status == 2 and "the limit is 500,000" in stderr

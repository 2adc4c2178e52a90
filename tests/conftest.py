import os
import shutil

import pytest

from bench.cli.main import main
from support.projects import Project


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "requires_program(*names): skip without these programs, or fail if CI is set"
    )


def pytest_runtest_setup(item):
    for marker in item.iter_markers("requires_program"):
        if missing_programs := [name for name in marker.args if not shutil.which(name)]:
            report_outcome = pytest.fail if os.environ.get("CI") else pytest.skip
            report_outcome(f"not installed: {', '.join(missing_programs)}")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def cli(capsys):
    """Function that runs the command line in-process and returns (status, stdout, stderr)."""

    def run_cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run_cli

"""The `dev` script in the repository root."""

import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY_DIRECTORY = Path(__file__).parents[2]


@pytest.mark.requires_program("bash")
def test_dev_missing_python_prints_install_commands(tmp_path):
    version = (REPOSITORY_DIRECTORY / ".python-version").read_text().strip()
    environment = os.environ | {"PYTHON": "absent-python", "VENV": str(tmp_path / "venv")}
    process = subprocess.run(
        ["bash", REPOSITORY_DIRECTORY / "dev", "test"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert f"needs Python {version}, and 'absent-python' was not found" in process.stderr
    assert f"uv python install {version}" in process.stderr
    assert not (tmp_path / "venv").exists()

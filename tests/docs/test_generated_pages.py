"""Pages that must match the code."""

import re
import runpy
from pathlib import Path

import pytest

from bench.components.registry import ENTRY_KINDS, Registry

ROOT = Path(__file__).parents[2]
BUILDERS_BY_PATH = runpy.run_path(ROOT / "docs" / "generate.py")["BUILDERS_BY_PATH"]


@pytest.mark.parametrize("path", BUILDERS_BY_PATH)
def test_generated_page_matches_code(path):
    assert (ROOT / path).read_text("utf-8") == BUILDERS_BY_PATH[path](), "run `./dev docs`"


def test_commands_page_names_every_command_and_option(cli, capsys):
    def read_help(*arguments):
        with pytest.raises(SystemExit):
            cli(*arguments, "--help")
        return capsys.readouterr().out

    commands = re.findall(r"^    (\w+) ", read_help(), re.MULTILINE)
    assert "run" in commands
    options = {option for name in commands for option in re.findall(r"--[\w-]+", read_help(name))}
    expected = {*(f"bench {name}" for name in commands), *options} - {"--help"}
    text = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert [name for name in expected if not re.search(rf"`{name}\b", text)] == []


def test_reference_names_every_builtin_component():
    text = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/reference/*.md"))
    names = [
        entry.cls.name
        for kind in ENTRY_KINDS
        for entry in Registry().list_entries(kind)
        if entry.cls.__module__.startswith("bench_plugins") and not entry.cls.withdrawal_reason
    ]
    assert "smote" in names
    assert [name for name in names if f"`{name}`" not in text] == []

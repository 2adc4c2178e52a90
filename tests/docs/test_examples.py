"""Every fenced example of the manual, run in order as a reader would, with reduced budgets."""

import ast
import dataclasses
import functools
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import bench
from bench import api
from bench.cli.main import _build_parser, main
from bench.suite import extends
from support.fast_params import FAST_PARAMS
from support.manual import (
    CLINIC_SUITE,
    PAGES,
    ROOT,
    Block,
    get_page_id,
    read_blocks,
    write_example_files,
)

# A report costs more than the fits, so only the pages about reports write one.
PAGES_WITH_REPORT = ("clinical-model.md", "report.md", "leaderboard.md")
REQUIRED_KEYS = {"datasets", "augmenters", "classifiers"}
SMALL_DATASETS = ["haberman", "heart_cleveland"]
# Only shipped suites and those of `bench init` list more entries. Their first two are run.
MAX_ENTRY_COUNT = 5
SETUP_PROGRAMS = ("python3.14", "python", "source", "pip")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def load_yaml(text):
    return YAML(typ="safe", pure=True).load(text)


def reduce_entry(entry):
    entry = entry if isinstance(entry, dict) else {"use": entry}
    fast_params = FAST_PARAMS.get(str(entry.get("use")), {})
    return entry | {"params": fast_params | entry.get("params", {})} if fast_params else entry


def resolve_reduced_suite(document):
    """Resolve `extends`, then use fewer splits, smaller models and no optional analyses."""
    document = extends.resolve_extends(document)
    suite = dict(document.content)
    bench.Suite.model_validate(suite)  # The reduction must not hide an error.
    if "reference" in suite:
        # The protocol must match the stored one, but may have fewer datasets and training sizes.
        subset = {"datasets": SMALL_DATASETS, "cv": suite["cv"] | {"train_rows": ["all"]}}
        return dataclasses.replace(document, content=suite | subset)
    for key in ("augmenters", "classifiers"):
        entries = suite[key][:2] if len(suite[key]) > MAX_ENTRY_COUNT else suite[key]
        suite[key] = [reduce_entry(entry) for entry in entries]
    minimal_cv = {"folds": 2, "holdout": None, "seeds": [0], "inner_folds": 2}
    suite["cv"] = suite.get("cv", {}) | minimal_cv
    suite["report"] = suite.get("report", {}) | {"bootstrap": 0}
    return dataclasses.replace(document, content=suite | {"quality": False})


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def example_directory(page, tmp_path, monkeypatch, cache_directory):
    """A working directory in which every run is reduced, in-process, and shares one cache."""
    run = api.run

    def run_in_process(suite, **options):
        overrides = {"jobs": 0, "report": page.name in PAGES_WITH_REPORT}
        return run(suite, **options | overrides)

    monkeypatch.setattr(bench, "fit", functools.partial(api.fit, jobs=0))
    for module in (bench, api):
        monkeypatch.setattr(module, "run", run_in_process)
    monkeypatch.setattr("bench.suite.overrides.resolve_extends", resolve_reduced_suite)
    monkeypatch.setattr(api, "DEFAULT_CACHE_DIRECTORY", cache_directory)
    monkeypatch.chdir(tmp_path)
    write_example_files(tmp_path)
    return tmp_path


def run_yaml(block):
    suite = load_yaml(block.code)
    is_complete = "extends" in suite or suite.keys() >= REQUIRED_KEYS
    if not is_complete:
        suite = load_yaml(CLINIC_SUITE) | suite
    if not block.is_runnable:
        bench.Suite.model_validate(suite)
        return
    YAML(typ="safe", pure=True).dump(suite, Path("example.yaml"))
    assert main(["run", "example.yaml", *([] if is_complete else ["--dry-run"])]) == 0


def run_python(block):
    if block.is_runnable:
        exec(block.code, {"__name__": "__main__"})
    else:
        ast.parse(block.code)


def run_shell(block):
    for line in block.code.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        program, *arguments = words[1:] if words[:2] == ["./dev", "bench"] else words
        if program == "bench" and block.is_runnable:
            copy_checkout_paths(arguments)
            options = ["--jobs=0"] if arguments[0] == "predict" else []
            assert main([*arguments, *options]) == 0, line
        elif program == "bench":
            _build_parser().parse_args(arguments)
        elif program == "pytest" and block.is_runnable:
            subprocess.run([sys.executable, "-m", "pytest", *arguments], check=True)
        elif program == "pdflatex" and block.is_runnable:
            subprocess.run([program, "-halt-on-error", *arguments], check=True)
        elif program == "./dev":
            assert f"\n{arguments[0]})\n" in (ROOT / "dev").read_text("utf-8")
        elif block.is_runnable:
            validate_setup_command(program, arguments, line)


def copy_checkout_paths(arguments):
    """Copy the shipped data files and stored results that a command reads."""
    for argument in arguments:
        if Path(argument).exists():
            continue
        if argument.startswith("plugins/"):
            Path(argument).parent.mkdir(parents=True)
            shutil.copy(ROOT / argument, argument)
        elif arguments[0] == "table" and argument.startswith("results/"):
            shutil.copytree(ROOT / argument, argument)


def validate_setup_command(program, arguments, line):
    assert program in SETUP_PROGRAMS, f"no test runs `{line}`"
    assert set(re.findall(r"\.\[(\w+)]", line)) <= PROJECT["optional-dependencies"].keys()
    if "-r" in arguments:
        assert Path(arguments[-1]).is_file()


def run_blocks(blocks):
    for index, block in enumerate(blocks):
        if name := block.attributes.get("title"):
            assert any(name in later.code for later in blocks[index + 1 :]), f"{name} is unused"
            Path(name).write_text(block.code, "utf-8")
        elif path := block.attributes.get("excerpt"):
            assert block.code in (ROOT / path).read_text("utf-8")
        elif block.language == "toml":
            tomllib.loads(block.code)
        else:
            {"yaml": run_yaml, "python": run_python, "sh": run_shell}[block.language](block)


@pytest.mark.parametrize("page", list(filter(read_blocks, PAGES)), ids=get_page_id)
def test_page_examples_run(page, example_directory):
    run_blocks(read_blocks(page))


@pytest.mark.parametrize("page", [ROOT / "README.md"])
@pytest.mark.parametrize(
    "block",
    [
        Block("yaml", {}, "augmenters: [smot]"),
        Block("yaml", {"title": "unused.yaml"}, "cv: {folds: 3}"),
        Block("sh", {}, "bench run missing.yaml"),
        Block("sh", {}, "pip install '.[unknown]'"),
        Block("sh", {}, "./dev unknown"),
    ],
    ids=lambda block: block.code,
)
def test_run_blocks_invalid_example_fails(block, example_directory):
    with pytest.raises(AssertionError):
        run_blocks([block])

"""Runs without OpenMP, without JAX or under a memory limit work in part and report the cause."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import bench

ROOT = Path(__file__).parents[2]
# The errors that the two libraries raise at import on macOS without libomp.
MISSING_OPENMP_SOURCES = {
    "lightgbm": "raise OSError('dlopen(lib_lightgbm.dylib): Library not loaded: libomp.dylib')",
    "xgboost": "class XGBoostError(ValueError): ...\nraise XGBoostError('libomp.dylib not found')",
}
BLOCK_JAX_SOURCE = (
    "import sys; sys.modules.update(dict.fromkeys(['jax', 'jaxlib', 'equinox', 'optax']))"
)


def test_run_without_openmp_and_jax_runs_other_components_and_prints_install_hints(project):
    for name, source in MISSING_OPENMP_SOURCES.items():
        project.write_file(f"broken/{name}/__init__.py", source)
    project.write_file("broken/sitecustomize.py", BLOCK_JAX_SOURCE)

    def run_without_libraries(*arguments):
        return project.run_command(*arguments, env=os.environ | {"PYTHONPATH": "broken"})

    project.write_suite(augmenters=["smote"], classifiers=["logistic", "lightgbm"])
    completed = run_without_libraries("run", "suite.yaml", "--jobs", 1)
    assert completed.returncode == 1 and "Traceback" not in completed.stderr, (
        completed.stdout + completed.stderr
    )
    results = bench.load(project.output_directory)
    assert set(results.failures["classifier"]) == {"lightgbm"}
    assert set(results.scores["augmenter"]) == {"none", "smote"}
    assert results.failures["message"].str.contains("brew install libomp").all()
    assert results.warnings["message"].str.contains("not measured: OpenMP").any()
    measured_metrics = results.quality.dropna(subset="value")["metric"]
    assert "column_shapes" in set(measured_metrics) and "detection_auc" not in set(measured_metrics)
    results_with_libraries = project.run_suite(jobs=1)
    assert (
        results_with_libraries.failures.empty
        and results_with_libraries.quality["value"].notna().all()
    )

    project.write_suite(
        classifiers=[{"use": name, "params": {"max_depth": 2}} for name in MISSING_OPENMP_SOURCES]
    )
    completed = run_without_libraries("run", "suite.yaml", "--jobs", 1)
    assert completed.returncode == 2 and completed.stderr.count("brew install libomp") == 2, (
        completed.stderr
    )

    project.write_suite(augmenters=["ctgan_fast", "diffusion"], classifiers=["autoencoder"])
    completed = run_without_libraries("run", "suite.yaml")
    assert completed.returncode == 2 and completed.stderr.count("conda-forge jax") == 3, (
        completed.stderr
    )


@pytest.mark.parametrize(("machine", "is_required"), [("x86_64", False), ("arm64", True)])
def test_dependencies_exclude_jax_on_intel_mac(machine, is_required):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
        "dependencies"
    ]
    environment = {"sys_platform": "darwin", "platform_machine": machine}
    required_names = {
        requirement.name
        for requirement in map(Requirement, dependencies)
        if not requirement.marker or requirement.marker.evaluate(environment)
    }
    assert [name in required_names for name in ("jax", "equinox", "optax")] == [is_required] * 3


def test_install_hints_never_fetch_augbench_from_index():
    directories = ("bench", "plugins", "docs", "suites", "examples")
    files = [
        ROOT / "README.md",
        *(path for name in directories for path in (ROOT / name).rglob("*")),
    ]
    texts = {
        path: path.read_text("utf-8") for path in files if path.suffix in (".py", ".md", ".yaml")
    }
    assert texts
    assert not [
        path for path, text in texts.items() if re.search(r"pip install \W*augbench\b", text)
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize(("limit_kilobytes", "expected_status"), [(1_500_000, 0), (500_000, 2)])
def test_run_under_memory_limit_terminates(project, limit_kilobytes, expected_status):
    project.write_suite(augmenters=["smote"])
    rlimit = (limit_kilobytes << 10,) * 2
    setup_code = f"import resource; resource.setrlimit(resource.RLIMIT_AS, {rlimit})"
    completed = project.run_command("run", "suite.yaml", "--jobs", 1, setup_code=setup_code)
    assert completed.returncode == expected_status, completed.stderr
    assert ("Raise the limit" in completed.stderr) == bool(expected_status)

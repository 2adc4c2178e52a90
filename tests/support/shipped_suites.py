"""One run of each shipped suite, with the same components at a reduced size."""

import functools
from importlib.resources import files

from ruamel.yaml import YAML

import bench
from support.fast_params import FAST_PARAMS

SHIPPED_SUITES = {f.name: f for f in files("bench_suites").iterdir() if f.name.endswith(".yaml")}


def reduce_entry(entry, max_amount_count):
    """Return a suite entry with fast parameters, fewer amounts and a smaller grid."""
    entry = {"use": entry} if isinstance(entry, str) else dict(entry)
    entry["params"] = entry.get("params", {}) | FAST_PARAMS.get(entry["use"], {})
    for unit in {"rows", "ratio", "balance"} & entry.keys():
        entry[unit] = entry[unit][:max_amount_count]
    if "tune" in entry:
        entry["tune"] = {name: values[:2] for name, values in entry["tune"].items()}
    if "select" in entry.get("preprocess", {}):
        entry["preprocess"] = {"select": {"features": 1}}
    return entry


def run_reduced_suite(name, tmp_path_factory):
    """Run the shipped suite `name` once per session, and return its results."""
    return _run_reduced_suite(name, tmp_path_factory.getbasetemp() / f"shipped-{name}")


@functools.cache
def _run_reduced_suite(name, directory):
    suite = YAML(typ="safe", pure=True).load(SHIPPED_SUITES[name].read_bytes())
    # The LaTeX tests compile the tables of ckd.yaml, which need every method and an SD.
    keeps_tables = name == "ckd.yaml"
    for section in ("augmenters", "classifiers"):
        suite[section] = [
            reduce_entry(item, None if keeps_tables else 1) for item in suite[section]
        ]
    if suite["datasets"] == ["simulated_stages"]:
        suite["datasets"] = [{"use": "simulated_stages", "params": {"rows": 12_000}}]
    del suite["datasets"][2:]
    # Declared tables name amounts that the reduced suite lacks.
    suite["report"] = {"bootstrap": 0}
    cv = suite["cv"] | {"seeds": [0], "inner_folds": 2}
    cv |= {"folds": 2} if keeps_tables else {"holdout": 0.3, "folds": None}
    subset_sizes = [size for size in cv.get("train_rows", []) if size != "all"]
    cv["train_rows"] = [600] if name == "covid-tgan.yaml" else subset_sizes[:2]
    suite["cv"] = cv
    return bench.run(
        suite, directory / "results", directory / "cache", jobs=0, report=False, progress=False
    )

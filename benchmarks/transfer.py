"""Measure the gain of `transfer` for `ensemble`, from a real, a shuffled and an inverted source.

Each named site of a delimited file is the local cohort in turn, and the other sites are its source:

    python benchmarks/transfer.py heart.csv --target disease --positive 1 --by site --sites va
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bench

# Larger cohorts are sampled, to bound the run time.
MAX_LOCAL_ROWS = 600
MAX_SOURCE_ROWS = 2000


def measure_site(
    frame: pd.DataFrame, site: str, arguments: argparse.Namespace, directory: Path
) -> dict[str, float]:
    """Return the baseline's ROC AUC, and the change in ROC AUC and Brier score from each source."""
    is_local = frame[arguments.by] == site
    frame = frame.drop(columns=[arguments.by, *arguments.drop])
    frame[is_local].head(MAX_LOCAL_ROWS).to_csv(directory / "local.csv", index=False)
    source = frame[~is_local].head(MAX_SOURCE_ROWS)
    labels = source[arguments.target].to_numpy()
    source_labels = {
        "real": labels,
        "shuffled": np.random.default_rng(arguments.seed).permutation(labels),
        "inverted": 1 - labels,
    }
    augmenters = []
    for name, values in source_labels.items():
        path = directory / f"{name}.csv"
        source.assign(**{arguments.target: values}).to_csv(path, index=False)
        params = {"path": path, "in_both": "leave_out"}
        augmenters.append({"use": "transfer", "label": name, "params": params})
    dataset = {"path": directory / "local.csv", "target": arguments.target, "checks": False}
    suite = {
        "datasets": [dataset | {"group": arguments.group}],
        "augmenters": augmenters,
        "classifiers": ["ensemble"],
        "cv": {"folds": 5, "seeds": [arguments.seed], "train_rows": [arguments.rows]},
        "metrics": ["roc_auc", "brier"],
        "report": {"bootstrap": 0},
    }
    results = bench.run(
        suite,
        out=directory / "out",
        cache=directory / "cache",
        jobs=0,
        report=False,
        progress=False,
    )
    if len(results.failures):
        raise SystemExit(results.failures.to_string())
    means = results.scores.pivot_table("value", "augmenter", "metric")
    changes = means - means.loc["none"]
    return {"baseline roc_auc": means.loc["none", "roc_auc"]} | {
        f"{name} {metric}": changes.loc[name, metric]
        for metric in suite["metrics"]
        for name in source_labels
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--positive", required=True, help="the class to detect, against all others")
    parser.add_argument("--by", required=True, help="the column of sites")
    parser.add_argument("--sites", nargs="+", required=True)
    parser.add_argument("--drop", nargs="*", default=[])
    parser.add_argument("--group", help="the subject identifier, if subjects have several rows")
    parser.add_argument("--rows", type=int, default=60, help="the local training rows")
    parser.add_argument("--seed", type=int, default=100)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    frame = pd.read_csv(arguments.file, sep=None, engine="python", dtype=str, keep_default_na=False)
    frame = frame.sample(frac=1, random_state=arguments.seed)
    frame[arguments.target] = (frame[arguments.target] == arguments.positive).astype(int)
    rows = {}
    for site in arguments.sites:
        with tempfile.TemporaryDirectory() as directory:
            rows[site] = measure_site(frame, site, arguments, Path(directory))
    print(pd.DataFrame(rows).T.round(4).to_string())


if __name__ == "__main__":
    main()

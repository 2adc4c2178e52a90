"""Edge-case datasets that every generator must handle, and assertions on its output."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pandas as pd


def make_rng(seed=0):
    return np.random.default_rng(seed)


def make_labels(**class_counts):
    return pd.Series(np.repeat(list(class_counts), list(class_counts.values())), dtype=object)


def make_correlated_features(y, seed=0):
    """Return features in which `dose` and `smoker` depend on `weight`, and `marker` on `y`."""
    rng = np.random.default_rng(seed)
    weight = rng.normal(70, 10, len(y))
    return pd.DataFrame(
        {
            "weight": weight.round(1),
            "dose": (2 * weight + rng.normal(0, 4, len(y))).round(),
            "marker": (3 * pd.factorize(y)[0] + rng.normal(0, 1, len(y))).round(2),
            "smoker": pd.Categorical(np.where(weight > 70, "yes", "None")),
            "ward": pd.Categorical(rng.choice(["a", "b", "c"], len(y))),
        }
    )


def make_edge_case_dataset(edge_case, noise_column_count=150):
    """Return `(X, y)` for one of `EDGE_CASES`."""
    y = make_labels(ill=20, well=45)
    if edge_case == "many classes, one of five rows":
        y = make_labels(a=30, b=20, c=10, d=5)
    elif edge_case == "a class of one row":
        y = make_labels(ill=1, well=45)
    X = make_correlated_features(y)
    if edge_case == "all numeric":
        X = X.select_dtypes("number")
    elif edge_case == "all categorical":
        X = X.select_dtypes("category")
    elif edge_case == "one column":
        X = X[["weight"]]
    elif edge_case == "constant columns":
        X = X.assign(zero=0.0, tenth=0.1, site=pd.Categorical(["north"] * len(X)))
    elif edge_case == "wide":
        noise = np.random.default_rng(1).normal(size=(len(X), noise_column_count))
        X = X.join(pd.DataFrame(noise).add_prefix("gene "))
    return X, y


EDGE_CASES = [
    "all numeric",
    "all categorical",
    "one column",
    "constant columns",
    "wide",
    "many classes, one of five rows",
    "a class of one row",
]


def assert_same_dtypes_and_ranges(synthetic_rows, real_rows):
    """Assert that `synthetic_rows` has the dtypes of `real_rows` and stays within its ranges."""
    assert list(synthetic_rows.dtypes.items()) == list(real_rows.dtypes.items())
    for name in real_rows.select_dtypes("number"):
        assert synthetic_rows[name].between(real_rows[name].min(), real_rows[name].max()).all()


def check_samplers_without_jax(samplers, directory):
    """Assert that each sampler gives the same rows without JAX; return the pickle size in bytes."""
    pickle_path = directory / "samplers"
    pickle_path.write_bytes(
        cloudpickle.dumps([(sampler, sampler("ill", 30, make_rng())) for sampler in samplers])
    )
    script = (
        "import pickle, sys, numpy; sys.modules['jax'] = None\n"
        "for sample, rows in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    assert sample('ill', 30, numpy.random.default_rng(0)).equals(rows)"
    )
    subprocess.run([sys.executable, "-c", script, pickle_path], check=True)
    return pickle_path.stat().st_size

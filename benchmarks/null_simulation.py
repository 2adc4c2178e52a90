"""Estimate the error rates of verdicts and intervals on simulated datasets, with the real engine.

`python benchmarks/null_simulation.py [--tables 200] [--only STUDY ...] [--real FILE TARGET CASE]`

A study draws its datasets from one population. An estimate's true value is its mean over them. Each
`--real` names a large dataset to sample rows from, and may end with columns to exclude.
Metrics are averaged over folds; `null_designs.py` covers pooled metrics and the other designs.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import bench
from bench.metrics.registry import compute_equivalence_margin
from bench.stats.significance import compute_wilson_interval

CLASS_SHIFT = 0.5
"""The difference between the class means of each informative column, in standard deviations."""
TRAIN_ROWS = 40
REAL_SAMPLE_ROW_COUNT = 200
ALPHA = 0.05
METRICS = ["roc_auc", "f1_macro", "brier"]

SMOTE_ENTRY = {"use": "plain_smote", "label": "smote"}
HALF_COLUMN_METHODS = [
    {"use": "blind", "label": "even", "params": {"first": 1}},
    {"use": "blind", "label": "odd", "params": {"first": 0}},
]
LIGHTGBM_ENTRY = {"use": "lightgbm", "params": {"n_estimators": 30, "min_child_samples": 10}}
TUNED_KNN_ENTRY = {"use": "neighbours", "tune": {"k": [3, 9, 27]}}
# The last step is a no-op: the run skips the quality metrics for a chain.
GAN_ENTRY = {
    "chain": [
        {"use": "ctgan_fast", "params": {"updates": 300}, "ratio": [1]},
        {"use": "blind", "params": {"first": 99}},
    ],
    "label": "gan",
}


def generate_normal_datasets(seed, shift, row_count=120, column_count=6, fix_positive_count=True):
    """Yield an infinite sequence of datasets with normal columns and 25% prevalence."""
    rng = np.random.default_rng(seed)
    while True:
        is_positive = (
            rng.permutation(row_count) < row_count // 4
            if fix_positive_count
            else rng.random(row_count) < 0.25
        )
        values = rng.normal(size=(row_count, column_count)) + shift * is_positive[:, None]
        yield pd.DataFrame(values).add_prefix("x").assign(ill=np.where(is_positive, "yes", "no"))


def sample_real_datasets(path, target, positive_class, *dropped_columns):
    """Yield unstratified samples of the numeric columns of a real dataset."""
    population = pd.read_csv(path, sep=None, engine="python").drop(columns=list(dropped_columns))
    labels = np.where(population.pop(target).astype(str) == positive_class, "yes", "no")
    population = population.select_dtypes("number").assign(ill=labels)
    rng = np.random.default_rng(5)
    while True:
        yield population.sample(REAL_SAMPLE_ROW_COUNT, random_state=rng, ignore_index=True)


def run_simulation(dataset_count, population, augmenters, **suite_keys):
    datasets = []
    for index in range(dataset_count):
        data = next(population)
        entry = {"data": data, "target": "ill", "label": f"table {index}", "numeric": "*"}
        datasets.append(entry | {"group": "none", "allow": "*"})
    suite = {
        "plugins": [Path(__file__).with_name("null_methods.py")],
        "datasets": datasets,
        "augmenters": augmenters,
        "classifiers": ["linear", "neighbours"],
        "metrics": METRICS,
    }
    cv_keys = {"cv": suite_keys.get("cv", {}) | {"aggregate": "folds"}}
    with tempfile.TemporaryDirectory() as temp_directory:
        directories = {"out": Path(temp_directory, "out"), "cache": Path(temp_directory, "cache")}
        results = bench.run(
            suite | suite_keys | cv_keys, **directories, jobs=0, report=False, progress=False
        )
    unexpected_failures = results.failures[results.failures["augmenter"] != "flaky"]
    assert unexpected_failures.empty, unexpected_failures["message"].iloc[0]
    return results


def estimate_true_values(table, group_columns, column):
    return table.groupby(group_columns)[column].transform("mean")


def select_worst_group(indicators, table, group_columns, is_lower_worse=True):
    """Return the indicators of the worst comparison, whose rate is pessimistic by selection."""
    groups = [group for _, group in indicators.groupby([table[column] for column in group_columns])]
    return (min if is_lower_worse else max)(groups, key=np.mean)


def compute_coverage(results):
    """Return indicators of interval coverage and of false primary verdicts."""
    comparisons = results.verdicts
    group_columns = ["augmenter", "metric"]
    absolute_error = (
        comparisons["diff"]
        - (true_differences := estimate_true_values(comparisons, group_columns, "diff"))
    ).abs()
    is_covered = absolute_error <= (comparisons["ci_high"] - comparisons["ci_low"]) / 2
    split_count = comparisons["n"].astype(float)
    test_to_train = results.manifest.datasets[0].test_to_train
    nadeau_bengio_error = (comparisons["diff"] / comparisons["t_plain"]).abs() * np.sqrt(
        1 + split_count * test_to_train
    )
    is_covered_nadeau_bengio = (
        absolute_error <= stats.t.ppf(0.975, split_count - 1) * nadeau_bengio_error
    )
    # A true difference within two standard errors of 0 is treated as 0.
    true_gain = true_differences.where(
        true_differences.abs() > 2 * comparisons.groupby(group_columns)["diff"].transform("sem"), 0
    )
    true_gain *= np.where(comparisons["metric"] == "brier", -1, 1)
    dataset = results.manifest.datasets[0]
    manifest = results.manifest
    margin = comparisons["metric"].map(
        lambda name: compute_equivalence_margin(name, dataset, manifest)
    )
    is_false_verdict = (comparisons["verdict"] == "helps") & (true_gain <= 0) | (
        comparisons["verdict"] == "harms"
    ) & (true_gain >= 0)
    is_false_verdict |= (comparisons["verdict"] == "equivalent") & (true_gain.abs() > margin)
    outcomes = {
        "headlines covered": is_covered,
        "  the worst": select_worst_group(is_covered, comparisons, group_columns),
        "  Nadeau and Bengio's worst": select_worst_group(
            is_covered_nadeau_bengio, comparisons, group_columns
        ),
        "false verdicts": is_false_verdict,
        "  the most": select_worst_group(
            is_false_verdict, comparisons, group_columns, is_lower_worse=False
        ),
    }
    for metric in ("roc_auc", "brier", "calibration_intercept", "calibration_slope"):
        estimates = results.estimates[results.estimates["metric"] == metric].dropna(subset="value")
        group_columns = ["augmenter", "classifier"]
        is_estimate_covered = estimate_true_values(estimates, group_columns, "value").between(
            estimates["ci_low"], estimates["ci_high"]
        )
        outcomes |= {
            f"own {metric} covered": is_estimate_covered,
            f"  the worst {metric}": select_worst_group(
                is_estimate_covered, estimates, group_columns
            ),
        }
    return outcomes


def run_noise_study(dataset_count, **cv):
    """Count false verdicts on uninformative features, where every method's true AUC is 0.5."""
    results = run_simulation(
        dataset_count, generate_normal_datasets(1, 0), [SMOTE_ENTRY, "random_under"], cv=cv
    )

    def has_false_verdict(comparisons):
        comparisons = comparisons[comparisons["metric"] == "roc_auc"]
        return comparisons["verdict"].isin(["helps", "harms"]).groupby(comparisons["dataset"]).any()

    return compute_coverage(results) | {
        "any false headline on AUC": has_false_verdict(results.verdicts),
        "any for one classifier": has_false_verdict(results.comparisons),
        **_summarize_best_auc(results),
    }


def _summarize_best_auc(results):
    best = results.best[results.best["metric"] == "roc_auc"]
    return {
        "apparent best": best[["apparent_with", "apparent_without"]].max(axis=1),
        "corrected best with": best["with"],
        "corrected best without": best["without"],
        "best helps": best["verdict"] == "helps",
    }


def run_equal_methods_study(dataset_count, **cv):
    """Compare two methods that use disjoint halves of the columns and have equal true scores."""
    results = run_simulation(
        dataset_count,
        generate_normal_datasets(2, CLASS_SHIFT),
        HALF_COLUMN_METHODS,
        cv=cv,
        compare={"baseline": "even"},
    )
    outcomes = compute_coverage(results)
    # Use unadjusted p-values: Holm's family includes `none`, for which the null is false.
    for metric, comparisons in results.verdicts.query("augmenter == 'odd'").groupby("metric"):
        for column in ("p", "p_nadeau_bengio", "p_plain"):
            outcomes[f"{metric}, {column} rejects"] = comparisons[column] < ALPHA
    return outcomes


def run_planted_effect_study(
    dataset_count, shift, row_count, column_count, train_rows=TRAIN_ROWS, other_methods=()
):
    """Measure the power to detect a method that adds new rows from the population."""
    population_sampler = {"use": "fresh_rows", "params": {"shift": shift, "copies": 9}}
    suite_keys = {"cv": {"train_rows": train_rows}, "metrics": ["roc_auc"]}
    results = run_simulation(
        dataset_count,
        generate_normal_datasets(3, shift, row_count, column_count),
        [population_sampler, *other_methods],
        **suite_keys,
    )
    comparisons = results.verdicts.query("augmenter == 'fresh_rows'")
    best = results.best
    return {
        "AUC gained": comparisons["diff"],
        "helps": comparisons["verdict"] == "helps",
        "harms or equivalent": comparisons["verdict"].isin(["harms", "equivalent"]),
        "Nadeau and Bengio's p rejects": comparisons["p_nadeau_bengio"] < ALPHA,
        "best picks it": best["with_augmenter"] == "fresh_rows",
        "best helps": best["verdict"] == "helps",
        "best gains": best["diff"],
    }


def run_selection_study(dataset_count, auto_dataset_count):
    """Compare `auto` with post hoc selection among five methods, on noise and with one seed."""
    methods = [SMOTE_ENTRY, "random_under", *HALF_COLUMN_METHODS]
    suite_keys = {"cv": {"seeds": [0]}, "metrics": ["roc_auc"]}
    outcomes = _summarize_best_auc(
        run_simulation(dataset_count, generate_normal_datasets(4, 0), methods, **suite_keys)
    )
    estimates = run_simulation(
        auto_dataset_count, generate_normal_datasets(4, 0), [*methods, "auto"], **suite_keys
    ).estimates
    auto_estimates = estimates.query("augmenter == 'auto' and metric == 'roc_auc'")
    return outcomes | {"auto": auto_estimates.groupby("dataset")["value"].mean()}


def run_coverage_study(dataset_count, population, augmenters, **suite_keys):
    return compute_coverage(run_simulation(dataset_count, population, augmenters, **suite_keys))


def generate_unstratified_datasets(seed):
    return generate_normal_datasets(seed, CLASS_SHIFT, 150, fix_positive_count=False)


REDUCED_CV = {"folds": 3, "seeds": [0, 1]}
STUDIES = {
    "noise": run_noise_study,
    "noise_train_rows": lambda n: run_noise_study(n // 2, train_rows=TRAIN_ROWS),
    "halves": run_equal_methods_study,
    "halves_train_rows": lambda n: run_equal_methods_study(n // 2, train_rows=TRAIN_ROWS),
    "planted_small": lambda n: run_planted_effect_study(n, CLASS_SHIFT, 400, 20),
    "planted_few_rows": lambda n: run_planted_effect_study(n // 8, 0.3, 1000, 20, 20),
    "planted_among_rivals": lambda n: run_planted_effect_study(
        n // 8, 0.25, 1500, 50, other_methods=HALF_COLUMN_METHODS
    ),
    "choosing": lambda n: run_selection_study(n, max(1, n // 5)),
    "failed_folds": lambda n: run_coverage_study(
        n // 2, generate_unstratified_datasets(6), ["flaky"]
    ),
    "tuning": lambda n: run_coverage_study(
        n // 2,
        generate_unstratified_datasets(7),
        ["random_under"],
        classifiers=[TUNED_KNN_ENTRY],
        cv=REDUCED_CV | {"inner_folds": 3},
    ),
    "gan": lambda n: run_coverage_study(
        n // 2, generate_unstratified_datasets(8), [GAN_ENTRY], cv=REDUCED_CV
    ),
    "holdout": lambda n: run_coverage_study(
        n // 2,
        generate_unstratified_datasets(9),
        [SMOTE_ENTRY],
        cv={"holdout": 0.3, "seeds": [0, 1, 2, 3, 4]},
    ),
}


def run_real_data_study(dataset_count, source):
    suite_keys = {"classifiers": ["logistic", LIGHTGBM_ENTRY]}
    return run_coverage_study(
        dataset_count * 3 // 5,
        sample_real_datasets(*source),
        [SMOTE_ENTRY, "random_under"],
        **suite_keys,
    )


def format_outcome(outcomes, dataset_count):
    """Format a proportion or mean with its 95% interval; a dataset counts as one trial."""
    outcome_count = len(outcomes)
    mean = outcomes.mean()
    if outcomes.dtype == bool:
        low, high = compute_wilson_interval(mean, min(outcome_count, dataset_count))
        return f"{outcomes.sum()} of {outcome_count}, {mean:.1%} ({low:.1%} to {high:.1%})"
    half_width = 1.96 * outcomes.sem()
    return f"{mean:.3f} ({mean - half_width:.3f} to {mean + half_width:.3f}) over {outcome_count}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--only", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--real", nargs="+", action="append", default=[], metavar="WORD")
    options = parser.parse_args()
    studies = {name: STUDIES[name] for name in options.only}
    studies |= {
        Path(source[0]).name: partial(run_real_data_study, source=source) for source in options.real
    }
    for study_name, run_study in studies.items():
        start_time = time.process_time()
        outcomes_by_name = run_study(options.tables)
        print(f"{study_name}, {time.process_time() - start_time:.0f} s of CPU")
        dataset_count = len(outcomes_by_name.get("  the worst", range(options.tables)))
        for name, outcomes in outcomes_by_name.items():
            print(f"  {name}: {format_outcome(outcomes, dataset_count)}", flush=True)


if __name__ == "__main__":
    main()

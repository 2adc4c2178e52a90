"""Compare the neural generators with third-party ones, `marginals` and real rows, on one core.

    python benchmarks/generators.py ctgan|fast|unseen|tgan|ablations|diffusion|forest ...

docs/benchmarks/generators.md holds the results. Third-party fits are cached in
benchmarks/.cache; the first `fast` takes about 20 minutes.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
import pandas as pd
from other_generators import TimedSample, load_or_fit, sample_forest_diffusion, sample_sdv_ctgan
from threadpoolctl import threadpool_limits

import bench
from bench.components.contract import draw_rows
from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench.designs.splits import make_k_fold_splits
from bench.pipeline.imputation import Imputer
from bench.quality.assessment import assess_quality, compute_reference_values, compute_sample_counts
from bench_plugins.augmenters.diffusion import Diffusion
from bench_plugins.augmenters.gans import Ctgan, CtganFast, Tgan
from bench_plugins.augmenters.trees import Marginals
from bench_plugins.datasets import clinical, stages

DATASETS = {
    dataset.name: dataset
    for dataset in (
        *(clinical.Hepatitis, clinical.Spectf, clinical.HeartCleveland, clinical.Haberman),
        *(clinical.Dermatology, clinical.UciCkd, clinical.BreastCancer, clinical.MammographicMass),
        *(clinical.Nhefs, clinical.Hypothyroid, stages.NhanesStages, clinical.CovidTesting),
    )
}
GENERATORS = {
    "ctgan": Ctgan(epochs=2_000),
    "ctgan_fast": CtganFast(),
    "tgan": Tgan(),
    "tgan, attention: false": Tgan(attention=False),
    "tgan, condition_columns: 1": Tgan(condition_columns=1),
    "diffusion": Diffusion(),
    "marginals": Marginals(),
}
# Epoch counts that take at least ten times the CPU time of ctgan_fast; the ratio is printed.
SDV_EPOCHS = {"heart_cleveland": 1_500, "breast_cancer": 1_200}
# ForestDiffusion takes minutes even on these.
FOREST_DIFFUSION_DATASETS = ["haberman", "mammographic_mass"]
REPORTED_METRICS = [
    "column_shapes",
    "quality_score",
    "detection_auc",
    "tstr_accuracy",
    "tstr_auc",
    "dcr_ratio",
]
FOLD_INDICES = range(5)
SEEDS = range(3)
DRAW_SEEDS = range(10)
REDUCED_DRAW_SEEDS = range(2)

ImputedFold = tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]


@cache
def load_folds(dataset: str) -> list[ImputedFold]:
    source = DATASETS[dataset]()
    table = read_table(source.load(), TableOptions(**source.options))
    labels = np.array(table.classes, dtype=object)[table.y]
    imputed_folds = []
    for train, test in make_k_fold_splits(
        table.y, table.classes, table.groups, len(FOLD_INDICES), 0
    ):
        imputer = Imputer()
        X = imputer.fit_transform(table.X.iloc[train])
        X_test = imputer.transform(table.X.iloc[test])
        imputed_folds.append((X, pd.Series(labels[train]), X_test, pd.Series(labels[test])))
    return imputed_folds


def score_sampler(
    sampler: bench.Sampler, fold: ImputedFold, seeds: range = DRAW_SEEDS
) -> pd.Series:
    """Return quality metrics averaged over draws of equal size and real class proportions."""
    counts = compute_sample_counts(fold[1].value_counts().to_dict())
    assessments = [
        assess_quality(*fold, *draw_rows(sampler, counts, fold[0], seed), seed) for seed in seeds
    ]
    return pd.DataFrame(assessments)[REPORTED_METRICS].mean()


@cache
def evaluate_builtin_generator(
    generator: str, dataset: str, fold_index: int, seed: int, draw_seeds: range
) -> pd.Series:
    fold_data = load_folds(dataset)[fold_index]
    start_time = time.process_time()
    sampler = GENERATORS[generator].fit(fold_data[0], fold_data[1], seed)
    seconds = time.process_time() - start_time
    return pd.Series({"cpu_s": seconds, **score_sampler(sampler, fold_data, draw_seeds)})


def evaluate_all_folds(generator: str, dataset: str, draw_seeds: range = DRAW_SEEDS) -> pd.Series:
    return average_results(
        evaluate_builtin_generator(generator, dataset, fold, fold, draw_seeds)
        for fold in FOLD_INDICES
    )


def evaluate_first_fold(generator: str, dataset: str) -> pd.Series:
    """Return scores over three seeds, and the mean fit time of five folds with compilation."""
    seconds = evaluate_all_folds(generator, dataset).cpu_s
    scores = average_results(
        evaluate_builtin_generator(generator, dataset, 0, seed, DRAW_SEEDS) for seed in SEEDS
    )
    return pd.Series({**scores, "cpu_s": seconds})


def evaluate_third_party_generator(
    dataset: str, name: str, fit: Callable[[pd.DataFrame], TimedSample]
) -> pd.Series:
    """Return the fit time and scores of a third-party generator on the first fold."""
    fold = load_folds(dataset)[0]
    rows, seconds = load_or_fit(f"{dataset}-{name}", lambda: fit(fold[0].assign(outcome=fold[1])))

    def sample_cached_rows(label: str, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
        return (
            rows[rows.outcome == label].sample(row_count, random_state=rng).drop(columns="outcome")
        )

    return pd.Series({"cpu_s": seconds, **score_sampler(sample_cached_rows, fold)})


def evaluate_sdv_ctgan(dataset: str, epochs: int, seed: int) -> pd.Series:
    return evaluate_third_party_generator(
        dataset, f"sdv-{epochs}-{seed}", partial(sample_sdv_ctgan, epochs=epochs, seed=seed)
    )


def evaluate_real_rows(dataset: str, fold_indices: Iterable[int] = (0,)) -> pd.Series:
    bounds = (
        compute_reference_values(*load_folds(dataset)[fold], seed)
        for fold in fold_indices
        for seed in DRAW_SEEDS
    )
    return average_results(
        pd.Series({name: metric_bounds[name][1] for name in REPORTED_METRICS})
        for metric_bounds in bounds
    )


def average_results(results: Iterable[pd.Series]) -> pd.Series:
    return pd.DataFrame(list(results)).mean()


def print_comparison(title: str, rows: dict[str, pd.Series], show_time_ratio: bool = True) -> None:
    table = pd.DataFrame(rows).T[["cpu_s", *REPORTED_METRICS]]
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")
    if show_time_ratio:
        time_ratio = table.cpu_s.iloc[1] / table.cpu_s.iloc[0]
        print(
            f"{table.index[1]} takes {time_ratio:.1f} times as long as {table.index[0]}", flush=True
        )


def compare_ctgan() -> None:
    sdv_scores = average_results(evaluate_sdv_ctgan("uci_ckd", 2_000, seed) for seed in SEEDS)
    rows = {
        "ctgan": evaluate_first_fold("ctgan", "uci_ckd"),
        "SDV": sdv_scores,
        "real rows": evaluate_real_rows("uci_ckd"),
    }
    print_comparison("uci_ckd, first fold, 2,000 epochs", rows)


def compare_ctgan_fast_with_sdv(dataset: str, epochs: int) -> None:
    rows = {
        "ctgan_fast": evaluate_first_fold("ctgan_fast", dataset),
        f"SDV, {epochs:,} epochs": evaluate_sdv_ctgan(dataset, epochs, 0),
        "marginals": evaluate_first_fold("marginals", dataset),
        "real rows": evaluate_real_rows(dataset),
    }
    print_comparison(f"{dataset}, first fold", rows)


def compare_on_ckd() -> None:
    compare_ctgan_fast_with_sdv("uci_ckd", 15_000)


def compare_on_held_out_datasets() -> None:
    for dataset, epochs in SDV_EPOCHS.items():
        compare_ctgan_fast_with_sdv(dataset, epochs)


def compare_tgan() -> None:
    for dataset in ("uci_ckd", "heart_cleveland"):
        rows = {name: evaluate_all_folds(name, dataset) for name in ("ctgan_fast", "tgan")}
        print_comparison(
            f"{dataset}, five folds",
            {**rows, "real rows": evaluate_real_rows(dataset, FOLD_INDICES)},
        )


def compare_tgan_ablations() -> None:
    names = [name for name in GENERATORS if name.startswith(("tgan", "marginals"))]
    fits = {
        name: pd.DataFrame(
            [
                evaluate_builtin_generator(name, "covid_testing", 0, seed, DRAW_SEEDS)
                for seed in SEEDS
            ]
        )
        for name in names
    }
    means = {name: seed_results.mean() for name, seed_results in fits.items()}
    print_comparison(
        "covid_testing, first fold",
        {**means, "real rows": evaluate_real_rows("covid_testing")},
        show_time_ratio=False,
    )
    print_comparison(
        "SD over seeds",
        {name: seed_results.std() for name, seed_results in fits.items()},
        show_time_ratio=False,
    )


def compare_diffusion() -> None:
    """Compare `diffusion` with `ctgan_fast`, including compilation once per dataset."""
    import jax

    results = {"diffusion": {}, "ctgan_fast": {}}
    for dataset in DATASETS:
        jax.clear_caches()
        rows = {name: evaluate_all_folds(name, dataset, REDUCED_DRAW_SEEDS) for name in results}
        print_comparison(f"{dataset}, five folds", rows)
        for name, row in rows.items():
            results[name][dataset] = row
    print_comparison(
        "mean of the tables",
        {name: average_results(rows.values()) for name, rows in results.items()},
    )


def compare_forest_diffusion() -> None:
    import jax

    for dataset in FOREST_DIFFUSION_DATASETS:
        jax.clear_caches()
        rows = {
            "diffusion": evaluate_first_fold("diffusion", dataset),
            "ForestDiffusion": evaluate_third_party_generator(
                dataset, "forest", partial(sample_forest_diffusion, seed=0)
            ),
            "real rows": evaluate_real_rows(dataset),
        }
        print_comparison(f"{dataset}, first fold", rows)
        first_fit = evaluate_builtin_generator("diffusion", dataset, 0, 0, DRAW_SEEDS)
        print(f"diffusion's first fit alone, which compiles: {first_fit.cpu_s:.2f} s")


if __name__ == "__main__":
    comparisons = {
        "ctgan": compare_ctgan,
        "fast": compare_on_ckd,
        "unseen": compare_on_held_out_datasets,
        "tgan": compare_tgan,
        "ablations": compare_tgan_ablations,
        "diffusion": compare_diffusion,
        "forest": compare_forest_diffusion,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("comparisons", nargs="+", choices=comparisons)
    with threadpool_limits(1):
        for comparison in parser.parse_args().comparisons:
            comparisons[comparison]()

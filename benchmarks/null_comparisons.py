"""Error rates of prediction intervals, best scores, augmenter effects and interaction tests.

`python benchmarks/null_comparisons.py [--tables 100] [--only STUDY ...]`

It uses the populations and classifiers of `null_designs.py`.
"""

import argparse
from contextlib import closing
from dataclasses import replace

import null_designs as designs
import null_models as models
import numpy as np
import pandas as pd

from bench.evaluation.context import EvaluationContext
from bench.evaluation.evaluator import DatasetEvaluator
from bench.evaluation.heterogeneity import compute_heterogeneity_table
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.stats.held_out import HeldOutIndex, PredictionBatch, Split
from support.synthetic_runs import SimulatedStudy, build_manifest

METHODS = ["none", "rows smote", "rows under", "rows again", "columns even", "columns odd"]
"""`models.METHODS`, as the amounts of two augmenters."""
METRICS = ["roc_auc", "f1_macro", "brier"]
NEW_SITES_PER_TABLE = 4
SUBGROUP_LEVEL_COUNTS = (2, 4)
ALPHA = 0.05
SITE_SIZES = (200, 300, 400, 150, 500, 100, 120, 200, 250)


def build_site_study(site_count):
    study = designs.build_site_study(*SITE_SIZES[:site_count])
    return replace(study, design=study.design.model_copy(update={"seeds": [0]}))


STUDIES = {
    "k_fold": designs.build_k_fold_study(300),
    **{f"sites_{count}": build_site_study(count) for count in (3, 5, 9)},
}


def evaluate_table(study, table, subgroups, rng):
    """Return the context, the result table builder and the coefficients of each split."""
    splits = [
        Split(seed, fold, *indices)
        for seed in study.design.seeds
        for fold, indices in enumerate(study.design.make_splits(table, seed))
    ]
    split_coefficients = [
        models.fit_combinations(table.X[split.train_indices], table.y[split.train_indices], 2, rng)
        for split in splits
    ]
    probabilities = np.hstack(
        [
            models.predict_probabilities(coefficients, table.X[split.test_indices])
            for coefficients, split in zip(split_coefficients, splits, strict=True)
        ]
    )
    template = SimulatedStudy(np.bincount(table.y).tolist(), seeds=study.design.seeds)
    template.record = template.record.model_copy(
        update={"design": study.design, "test": study.test_name}
    )
    manifest = build_manifest(
        template, methods=METHODS, classifiers=models.CLASSIFIERS, metrics=METRICS
    )
    context = EvaluationContext(manifest, manifest.datasets[0], None)
    has_result = np.ones((len(designs.COMBINATIONS), len(splits)), bool)
    batch = PredictionBatch(
        designs.COMBINATIONS, probabilities.argmax(2), probabilities, *[has_result] * 3
    )
    builder = ResultTableBuilder()
    with closing(SpooledArrayStore(None)) as store:
        held_out = HeldOutIndex.from_splits(table.y, 2, None, splits)
        evaluator = DatasetEvaluator(context, held_out, subgroups, {}, store, builder)
        evaluator.add_predictions(batch)
        if not study.design.fold_names:
            evaluator.add_comparisons([])
    return context, builder, split_coefficients


def score_population(context, population, coefficients, rng):
    """Return the true scores, indexed by augmenter, amount, classifier and metric."""
    scores = designs.score_population(context, population, coefficients, rng)
    keys = [(*method, name) for method in context.methods for name in context.classifiers]
    index = pd.MultiIndex.from_tuples(keys, names=["augmenter", "amount", "classifier"])
    return pd.DataFrame(scores, index)[METRICS].rename_axis(columns="metric").stack()


def simulate_new_sites(study, table_count, rng):
    """Yield how often intervals cover the score at a new site of models fitted to all sites."""
    for _ in range(table_count):
        table = designs.draw_table(study, study.draw_populations(rng), rng)
        context, builder, _ = evaluate_table(study, table, {}, rng)
        estimates = builder.build_table("estimates")
        summaries = compute_heterogeneity_table(estimates, context.manifest)
        coefficients = models.fit_combinations(table.X, table.y, 2, rng)
        true_scores = pd.concat(
            score_population(context, study.population.draw_site(rng), coefficients, rng)
            for _ in range(NEW_SITES_PER_TABLE)
        ).reset_index(name="truth")
        for name, rows, prefix in (
            ("prediction interval covers a new site", summaries, "prediction"),
            ("confidence interval covers a new site", estimates.query("subgroup == ''"), "ci"),
        ):
            rows = rows.merge(true_scores).dropna(subset=f"{prefix}_low")
            is_covered = rows["truth"].between(rows[f"{prefix}_low"], rows[f"{prefix}_high"])
            yield from ((name, *row) for row in is_covered.groupby(rows["metric"]).mean().items())


def simulate_cross_validation(study, table_count, rng):
    """Yield coverage and false interactions. The subgroups are independent of everything else."""
    true_scores = []
    tables = {"best": [], "augmenter_effects": []}
    for _ in range(table_count):
        table = designs.draw_table(study, [study.population], rng)
        levels = {count: rng.integers(count, size=len(table.y)) for count in SUBGROUP_LEVEL_COUNTS}
        subgroups = {
            f"{count}={level}": codes == level
            for count, codes in levels.items()
            for level in range(count)
        }
        context, builder, split_coefficients = evaluate_table(study, table, subgroups, rng)
        true_scores.append(score_population(context, study.population, split_coefficients[0], rng))
        for name, parts in tables.items():
            parts.append(builder.build_table(name))
        effects = builder.build_table("subgroup_effects").query("classifier == ''")
        effects = effects.assign(column=effects["subgroup"].str[0]).dropna(subset="p_interaction")
        effects = effects.drop_duplicates(["metric", "column", "augmenter", "amount"])
        for metric, rows in effects.groupby("metric"):
            yield "false interaction, each test", metric, (rows["p_interaction"] < ALPHA).mean()
            yield "false interaction, any", metric, (rows["p_interaction_holm"] < ALPHA).any()
    truth = pd.concat(true_scores, axis=1).mean(axis=1)
    for row in pd.concat(tables["best"]).itertuples():
        true_score = truth[row.with_augmenter, row.with_amount, row.with_classifier, row.metric]
        yield "best with covered", row.metric, row.with_ci_low <= true_score <= row.with_ci_high
        true_score = truth["none", "", row.without_classifier, row.metric]
        is_covered = row.without_ci_low <= true_score <= row.without_ci_high
        yield "best without covered", row.metric, is_covered
    true_means = truth.groupby(["augmenter", "metric"]).mean()
    for row in pd.concat(tables["augmenter_effects"]).itertuples():
        true_diff = true_means[row.augmenter, row.metric] - true_means["none", row.metric]
        is_covered = row.ci_low <= true_diff <= row.ci_high
        yield f"augmenter effect covered, {row.augmenter}", row.metric, is_covered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--only", nargs="*", choices=STUDIES, default=list(STUDIES))
    options = parser.parse_args()
    for name in options.only:
        study = STUDIES[name]
        simulate = simulate_new_sites if study.design.fold_names else simulate_cross_validation
        outcomes = simulate(study, options.tables, np.random.default_rng([*name.encode()]))
        frame = pd.DataFrame(outcomes, columns=["outcome", "metric", "rate"]).astype(
            {"rate": float}
        )
        rates = frame.pivot_table("rate", "outcome", "metric")[METRICS]
        print(f"{name}, {options.tables} tables\n{rates.map('{:.1%}'.format)}\n", flush=True)


if __name__ == "__main__":
    main()

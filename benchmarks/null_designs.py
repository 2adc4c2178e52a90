"""Coverage, false verdicts and bias in every validation design, against the population's values.

`python benchmarks/null_designs.py [--tables 100] [--only STUDY ...] [--seed 0] [--output FILE]`

Closed-form classifiers feed the real splitters, scoring, intervals and tests. A true value is the
score of fitted models on large independent samples, averaged over what the interval is about.
"""

import argparse
import sys
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import null_models as models
import numpy as np
import pandas as pd
from null_models import Population

from bench.designs.base import Design
from bench.designs.external import ExternalValidation
from bench.designs.holdout import Holdout
from bench.designs.k_fold import KFold
from bench.designs.leave_one_site_out import LeaveOneSiteOut
from bench.designs.temporal import TemporalValidation
from bench.evaluation import subgroups
from bench.evaluation.context import EvaluationContext
from bench.evaluation.evaluator import DatasetEvaluator
from bench.evaluation.score_tensor import average_over_classifiers, select_primary_classifiers
from bench.metrics.fold_batch import FoldBatch
from bench.metrics.registry import METRICS
from bench.results.schema import THRESHOLD_MEASURES
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.stats.held_out import HeldOutIndex, PredictionBatch, Split
from bench.stats.metric_scores import Contrast
from bench.stats.significance import compute_wilson_interval

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.synthetic_runs import SimulatedStudy, build_manifest

SEEDS = [0, 1, 2]
DEFAULT_POPULATION = Population()
THRESHOLD = 0.2
MIN_POPULATION_ROWS = 4000
MIN_POPULATION_EVENTS = 300
TABLES_PER_TRAINING_SET = 25
MIN_CLASS_UNITS = 5
"""A table with fewer rows or groups of a class is drawn again, as five folds would refuse it."""
MIN_COVERAGE = 0.93
ALPHA = 0.05
MULTICLASS_METRICS = ["roc_auc", "f1_macro", "brier", "g_mean", "auprc"]
BINARY_METRICS = [*MULTICLASS_METRICS, "ppv", "f1", "accuracy"]
BASELINES = {"smote": "none", "under": "none", "under_again": "under", "odd": "even"}
"""The baseline of each method."""
NULL_METHODS = ("under_again", "odd")
"""Each equals its baseline on average, though `odd` need not on one training set."""
COMBINATIONS = list(np.ndindex(len(models.METHODS), len(models.CLASSIFIERS)))


@dataclass(frozen=True)
class Study:
    """A design, and the populations of its table."""

    design: Design
    row_counts: tuple[int, ...]
    """The rows of the table, of its training part and its test part, or of each site."""
    population: Population = DEFAULT_POPULATION
    test_population: Population | None = None
    aggregate: str = "pooled"

    @property
    def test_name(self):
        return self.design.select_test("row_influence")

    @property
    def tables_per_training_set(self):
        """The tables that share training rows and a true value; None if the rows are random too."""
        if self.test_name in ("row_influence", "sites"):
            return None
        return TABLES_PER_TRAINING_SET if self.design.seeds[1:] else 1

    def draw_populations(self, rng):
        if self.design.fold_names:
            return [self.population.draw_site(rng) for _ in self.row_counts]
        return [self.population, self.test_population or self.population][: len(self.row_counts)]


def build_k_fold_study(row_count, seeds=SEEDS, **population):
    return Study(KFold(seeds=seeds, folds=5), (row_count,), Population(**population))


def build_rare_event_study(event_count):
    fractions = (1 - event_count / 400, event_count / 400)
    return build_k_fold_study(400, class_fractions=fractions, shift=0.7)


def build_external_study(train_count, test_count, seeds=SEEDS, **population):
    design = ExternalValidation(seeds=seeds, train=train_count, tested=test_count, file="")
    return Study(design, (train_count, test_count), Population(**population))


def build_site_study(*row_counts):
    sites = list(map(str, range(len(row_counts))))
    return Study(LeaveOneSiteOut(seeds=SEEDS, column="site", sites=sites), row_counts)


GROUPS = {"group_size": 4, "group_correlation": 0.6}
STUDIES = {
    "k_fold": build_k_fold_study(200),
    "k_fold_one_seed": build_k_fold_study(200, seeds=[0]),
    "holdout": Study(Holdout(seeds=[0, 1, 2, 3, 4], share=0.3), (300,)),
    "holdout_one_seed": Study(Holdout(seeds=[0], share=0.3), (400,)),
    "external": build_external_study(200, 1000),
    "external_two_seeds": build_external_study(200, 1000, seeds=[0, 1]),
    "temporal": Study(
        TemporalValidation(seeds=SEEDS, train=300, tested=200, column="", start=""),
        (300, 200),
        test_population=Population((0.65, 0.35), shift=0.4, offset=0.15),
    ),
    "sites": build_site_study(60, 80, 80, 100, 120, 150, 200, 250),
    "three_sites": build_site_study(100, 200, 300),
    "groups": build_k_fold_study(400, **GROUPS),
    "external_groups": build_external_study(400, 240, **GROUPS),
    "subgroups": build_k_fold_study(400, has_subgroup=True),
    "four_classes": build_k_fold_study(300, class_fractions=(0.45, 0.3, 0.15, 0.1)),
    "events_10": build_rare_event_study(10),
    "events_20": build_rare_event_study(20),
    "events_50": build_rare_event_study(50),
    "external_events_20": build_external_study(600, 400, class_fractions=(0.95, 0.05), shift=0.7),
    "events_20_by_fold": replace(build_rare_event_study(20), aggregate="folds"),
}


def draw_table(study, populations, rng):
    """Return a table with the attributes that the designs read."""
    parts = []
    for population, row_count in zip(populations, study.row_counts, strict=True):
        class_codes = range(len(population.class_fractions))
        part = population.draw(row_count, rng)
        while min(len(set(part.groups[part.y == code])) for code in class_codes) < MIN_CLASS_UNITS:
            part = population.draw(row_count, rng)
        parts.append(part)
    X, y, groups, is_in_subgroup = map(np.concatenate, zip(*parts, strict=True))
    part_indices = np.repeat(np.arange(len(parts)), study.row_counts)
    return SimpleNamespace(
        X=X,
        y=y,
        classes="abcd"[: len(class_codes)],
        groups=groups + part_indices * len(y) if study.population.group_size > 1 else None,
        subgroups={"subgroup": is_in_subgroup} if study.population.has_subgroup else {},
        test_mask=part_indices > 0,
        sites=part_indices.astype(str),
    )


def build_context(study, table):
    template = SimulatedStudy(np.bincount(table.y).tolist(), seeds=study.design.seeds[:1], folds=2)
    template.design = study.design
    template.record = template.record.model_copy(
        update={"design": study.design, "test": study.test_name, "test_to_train": 0.25}
    )
    manifest = build_manifest(
        template,
        methods=list(models.METHODS),
        classifiers=models.CLASSIFIERS,
        metrics=BINARY_METRICS if len(table.classes) == 2 else MULTICLASS_METRICS,
        thresholds=[THRESHOLD],
        aggregate=study.aggregate,
    )
    return EvaluationContext(manifest, manifest.datasets[0], None)


def evaluate_predictions(context, table, splits, probabilities):
    """Return the rows of estimates, threshold measures and differences, without their truth."""
    held_out = HeldOutIndex.from_splits(table.y, len(table.classes), table.groups, splits)
    has_result = np.ones((len(COMBINATIONS), len(splits)), bool)
    batch = PredictionBatch(
        COMBINATIONS, probabilities.argmax(2), probabilities, has_result, has_result, 1 * has_result
    )
    builder = ResultTableBuilder()
    subgroup_name = next(iter(table.subgroups), "")
    with closing(SpooledArrayStore(None)) as store:
        # Scoring each site separately would take most of the time.
        min_size = np.inf if context.dataset.sites else subgroups.MIN_SUBGROUP_SIZE
        with patch.object(subgroups, "MIN_SUBGROUP_SIZE", min_size):
            evaluator = DatasetEvaluator(context, held_out, table.subgroups, {}, store, builder)
        evaluator.add_predictions(batch)
        for metric_scores in evaluator.get_metric_scores(subgroup_name).values():
            yield from compare_methods(context, metric_scores)
    for row in builder.build_table("estimates").itertuples():
        if row.subgroup == subgroup_name and row.metric in context.manifest.design.metrics:
            key = "score", row.augmenter, row.classifier, row.metric
            yield *key, row.value, row.ci_low, row.ci_high, "", np.nan
    for row in [] if subgroup_name else builder.build_table("thresholds").to_dict("records"):
        for name in THRESHOLD_MEASURES:
            key = "threshold", row["augmenter"], row["classifier"], f"{name} at threshold"
            yield *key, row[name], row[f"{name}_ci_low"], row[f"{name}_ci_high"], "", np.nan


def compare_methods(context, metric_scores):
    """Test each contrast without Holm's correction, as if it were the only one of its suite."""
    keys = []
    contrasts = []
    split_differences = []
    for method, baseline in BASELINES.items():
        sides = [list(models.METHODS).index(name) for name in (method, baseline)]
        differences = np.subtract(*metric_scores.values[sides])
        primary_indices = np.flatnonzero(select_primary_classifiers(differences)).tolist()
        for indices in (primary_indices, [0], [1]):
            contrasts.append(Contrast(*([(side, index) for index in indices] for side in sides)))
        keys += [
            ("verdicts", method, ""),
            *(("comparisons", method, name) for name in models.CLASSIFIERS),
        ]
        split_differences += [average_over_classifiers(differences), *differences]
    columns = context.compute_test_columns(
        metric_scores,
        metric_scores.compute_differences(np.array(split_differences), contrasts),
        False,
    )
    is_gain = (columns["diff"] > 0) == metric_scores.metric.higher_is_better
    verdicts = np.where(
        columns["p"] < ALPHA, np.where(is_gain, "helps", "harms"), columns["verdict"]
    )
    results = zip(columns["diff"], columns["ci_low"], columns["ci_high"], verdicts, strict=True)
    for key, result in zip(keys, results, strict=True):
        yield *key, metric_scores.name, *result, metric_scores.margin


def score_population(context, population, coefficients, rng):
    """Return each metric of each combination on a large new sample."""
    event_class = list(context.dataset.classes).index(context.dataset.event_class)
    row_count = int(MIN_POPULATION_EVENTS / min(population.class_fractions))
    sample = population.draw(max(row_count, MIN_POPULATION_ROWS), rng)
    row_mask = sample.is_in_subgroup | (not population.has_subgroup)
    probabilities = models.predict_probabilities(coefficients, sample.X[row_mask])
    y = np.broadcast_to(sample.y[row_mask], probabilities.shape[:2])
    labels = probabilities.argmax(2)
    folds = FoldBatch(y, labels, probabilities, np.ones(len(y), bool), event_class)
    scores = {name: METRICS[name].score_batch(folds) for name in context.manifest.design.metrics}
    if "ppv" in scores:
        scores["ppv"] = np.where(labels.any(1), scores["ppv"], np.nan)
    is_event = y[0] == event_class
    is_flagged = probabilities[..., event_class] >= THRESHOLD
    true_positives = is_flagged[:, is_event].sum(1)
    true_negatives = (~is_flagged[:, ~is_event]).sum(1)
    false_positives = (~is_event).sum() - true_negatives
    with np.errstate(invalid="ignore"):
        measures = (
            true_positives / is_event.sum(),
            true_negatives / (~is_event).sum(),
            true_positives / is_flagged.sum(1),
            true_negatives / (~is_flagged).sum(1),
            (true_positives - false_positives * THRESHOLD / (1 - THRESHOLD)) / len(is_event),
        )
    return scores | {
        f"{name} at threshold": values
        for name, values in zip(THRESHOLD_MEASURES, measures, strict=True)
    }


def list_truth_targets(study, populations, splits, split_coefficients, rng):
    """Return pairs of a population and fitted models, whose mean score estimates the truth."""
    if study.test_name == "sites":
        return [(study.population.draw_site(rng), rng.choice(split_coefficients)) for _ in SEEDS]
    if study.test_name == "fixed_sites":
        return list(zip(populations, split_coefficients, strict=False))
    if study.tables_per_training_set is None:
        return [(study.population, split_coefficients[0])]
    return [(populations[-1], coefficients) for coefficients in split_coefficients]


def run_study(study, table_count, rng):
    """Return one row for each estimate of each table, with its true value."""
    rows = []
    truth_rows = []
    for table_index in range(table_count):
        block_size = study.tables_per_training_set
        block_index = table_index // block_size if block_size else 0
        if table_index % (block_size or 1) == 0:
            populations = study.draw_populations(rng)
            table = training_table = draw_table(study, populations, rng)
        else:
            table = draw_table(study, populations, rng)
        splits = [
            Split(seed, fold, *indices)
            for seed in study.design.seeds
            for fold, indices in enumerate(study.design.make_splits(table, seed))
        ]
        split_coefficients = [
            models.fit_combinations(
                training_table.X[split.train_indices],
                training_table.y[split.train_indices],
                len(table.classes),
                rng,
            )
            for split in splits
        ]
        probabilities = np.hstack(
            [
                models.predict_probabilities(coefficients, table.X[split.test_indices])
                for coefficients, split in zip(split_coefficients, splits, strict=True)
            ]
        )
        context = build_context(study, table)
        rows += [
            (block_index, *row)
            for row in evaluate_predictions(context, table, splits, probabilities)
        ]
        for target in list_truth_targets(study, populations, splits, split_coefficients, rng):
            for metric, values in score_population(context, *target, rng).items():
                truth_rows.append((block_index, metric, *values))
    keys = ["block", "kind", "method", "classifier", "metric"]
    estimates = pd.DataFrame(rows, columns=[*keys, "value", "low", "high", "verdict", "margin"])
    return estimates.join(compute_true_values(study, truth_rows), on=keys)


def compute_true_values(study, truth_rows):
    """Average the population scores within each block, and form the true differences."""
    means = pd.DataFrame(truth_rows).groupby([0, 1]).mean().rename_axis(["block", "metric"])
    means.columns = pd.MultiIndex.from_product([models.METHODS, models.CLASSIFIERS])
    columns = {(kind, *key): means[key] for kind in ("score", "threshold") for key in means}
    for method, baseline in BASELINES.items():
        differences = means[method] - means[baseline]
        is_null = method in NULL_METHODS and (
            study.tables_per_training_set is None
            or (method in models.RANDOM_METHODS and len(study.design.seeds) > 1)
        )
        differences *= not is_null
        columns |= {("comparisons", method, name): differences[name] for name in differences}
        columns["verdicts", method, ""] = differences.mean(axis=1)
    true_values = pd.concat(columns, names=["kind", "method", "classifier"]).rename("truth")
    return true_values.reorder_levels(["block", "kind", "method", "classifier", "metric"])


def summarize_study(rows):
    """Return the coverage, false verdict rate and bias of each method, classifier and metric."""
    rows = rows.dropna(subset=["low", "truth"])
    true_gain = rows["truth"] * np.where(rows["metric"] == "brier", -1, 1)
    outcomes = rows.assign(
        coverage=rows["truth"].between(rows["low"], rows["high"]),
        false_verdicts=(rows["verdict"] == "helps") & (true_gain <= 0)
        | (rows["verdict"] == "harms") & (true_gain >= 0)
        | (rows["verdict"] == "equivalent") & (true_gain.abs() > rows["margin"]),
        significant=rows["verdict"].isin(["helps", "harms"]),
        bias=rows["value"] - rows["truth"],
        width=rows["high"] - rows["low"],
    )
    groups = outcomes.groupby(["kind", "method", "classifier", "metric"])
    columns = ["coverage", "false_verdicts", "significant", "truth", "bias", "width"]
    return groups[columns].mean().assign(n=groups.size())


def print_summary(summary):
    for kind, rows in summary.groupby("kind"):
        rows = rows.droplevel("kind")
        coverage_limits = compute_wilson_interval(rows["coverage"].to_numpy(), rows["n"].to_numpy())
        print(
            f"  {kind}: coverage {rows['coverage'].mean():.1%}, worst {rows['coverage'].min():.1%} "
            f"({', '.join(filter(None, rows['coverage'].idxmin()))}); "
            f"{(coverage_limits[1] < MIN_COVERAGE).sum()} of {len(rows)} significantly under "
            f"{MIN_COVERAGE:.0%}; false verdicts {rows['false_verdicts'].mean():.1%}, "
            f"worst {rows['false_verdicts'].max():.1%}"
        )
    biases = summary.loc["score", "bias"].abs().groupby("metric").max()
    print("  largest bias:", ", ".join(f"{name} {bias:.3f}" for name, bias in biases.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--only", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="A CSV file for the rates of every estimate.")
    options = parser.parse_args()
    # Scoring the other metrics would take a third of the time.
    for name in set(METRICS) - {*BINARY_METRICS, *THRESHOLD_MEASURES}:
        del METRICS[name]
    summaries = {}
    for name in options.only:
        start_time = time.process_time()
        rng = np.random.default_rng([options.seed, *name.encode()])
        summaries[name] = summarize_study(run_study(STUDIES[name], options.tables, rng))
        print(f"{name}, {options.tables} tables, {time.process_time() - start_time:.0f} s of CPU")
        print_summary(summaries[name])
        sys.stdout.flush()
        if options.output:
            pd.concat(summaries, names=["study"]).to_csv(options.output)


if __name__ == "__main__":
    main()

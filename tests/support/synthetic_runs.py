"""Simulated predictions and manifests, for testing the statistics without fitting."""

from contextlib import closing
from typing import Self

import numpy as np
from scipy.special import softmax

from bench.designs.holdout import Holdout
from bench.designs.k_fold import KFold
from bench.evaluation.context import EvaluationContext
from bench.evaluation.evaluator import DatasetEvaluator
from bench.evaluation.run_tables import build_statistics_tables
from bench.results.manifest import DatasetRecord, Manifest
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.stats.held_out import HeldOutIndex, PredictionBatch, Split


class SimulatedStudy:
    """One dataset at one training size, with labels, splits and scores for each combination."""

    def __init__(self, counts=(90, 30), label="d", seeds=(7, 3), folds=5, holdout=None, **options):
        self.rng = np.random.default_rng(options.pop("seed", 0))
        self.y = self.rng.permutation(np.repeat(np.arange(len(counts)), counts))
        self.classes = tuple("abcdef"[: len(counts)])
        self.groups = (
            np.arange(len(self.y)) // options.pop("group_size") if "group_size" in options else None
        )
        self.train_rows = options.pop("train_rows", None)
        self.subgroups = options.pop("subgroups", {})
        self.design = (
            Holdout(seeds=seeds, share=holdout) if holdout else KFold(seeds=seeds, folds=folds)
        )
        self.splits = [
            Split(seed, fold, self.rng.permutation(train)[: self.train_rows], test)
            for seed in seeds
            for fold, (train, test) in enumerate(self.design.make_splits(self, seed))
        ]
        self.record = DatasetRecord(
            **{"label": label, "file": label, "hash": "", "target": "y", "features": []},
            classes=dict(zip(self.classes, counts, strict=True)),
            positive="b" if len(counts) == 2 else None,
            ordered=len(counts) > 2,
            groups=None,
            design=self.design,
            test=self.design.select_test(options.pop("test", "row_influence")),
            test_to_train=holdout / (1 - holdout) if holdout else 1 / (folds - 1),
            trained_on=len(self.splits[0].train_indices),
            train_rows=[self.train_rows],
            subgroups=list(self.subgroups),
        )
        assert not options
        self.scores = {}
        self.output_kinds = {}

    def simulate_probabilities(self, signal=1.0, split_noise=0.3, row_noise=1.0):
        """Return one array of shape (test rows, classes) for each split.

        `row_noise` scales noise shared by all splits; `split_noise` scales noise drawn per split.
        """
        shape = len(self.y), len(self.classes)
        logits = signal * np.eye(shape[1])[self.y] + row_noise * self.rng.normal(size=shape)
        return [
            softmax(
                (logits + split_noise * self.rng.normal(size=shape))[split.test_indices], axis=1
            )
            for split in self.splits
        ]

    def add_combination(
        self, method, scores=None, classifier="c", failed_splits=(), output_kind="probabilities"
    ) -> Self:
        """Store the scores of one combination (simulated by default), and return `self`."""
        scores = self.simulate_probabilities() if scores is None else scores
        self.scores[method, classifier] = [
            None if split_index in failed_splits else split_scores
            for split_index, split_scores in enumerate(scores)
        ]
        self.output_kinds[method, classifier] = output_kind
        return self

    def list_seed_predictions(self, method, classifier="c"):
        """Return the labels and the scores of each seed's splits that did not fail."""
        parts_by_seed = {}
        for split, scores in zip(self.splits, self.scores[method, classifier], strict=True):
            if scores is not None:
                parts_by_seed.setdefault(split.seed, []).append(
                    (self.y[split.test_indices], scores)
                )
        return [
            tuple(map(np.concatenate, zip(*parts, strict=True))) for parts in parts_by_seed.values()
        ]

    def build_prediction_batch(self, context, held_out):
        combinations = list(np.ndindex(len(context.methods), len(context.classifiers)))
        split_shape = len(combinations), len(self.splits)
        scores = np.full((len(combinations), len(held_out.row_indices), len(self.classes)), np.nan)
        labels, has_run, is_probability = (
            np.zeros(scores.shape[:2], int),
            *np.zeros((2, *split_shape), bool),
        )
        for combination_index, (method_index, classifier_index) in enumerate(combinations):
            key = (
                " ".join(context.methods[method_index]).strip(),
                context.classifiers[classifier_index],
            )
            for split_index, split_scores in enumerate(self.scores.get(key, ())):
                if split_scores is not None:
                    row_slice = slice(
                        held_out.split_offsets[split_index],
                        held_out.split_offsets[split_index] + len(split_scores),
                    )
                    labels[combination_index, row_slice] = split_scores.argmax(1)
                    has_run[combination_index, split_index] = True
                    scores[combination_index, row_slice] = (
                        np.nan if self.output_kinds[key] == "labels" else split_scores
                    )
                    is_probability[combination_index, split_index] = (
                        self.output_kinds[key] == "probabilities"
                    )
        return PredictionBatch(
            combinations, labels, scores, has_run, is_probability, np.where(has_run, 0.9, np.nan)
        )


def build_manifest(
    *studies,
    methods=None,
    classifiers=None,
    withheld=(),
    plugins=(),
    random_methods=(),
    **design_fields,
):
    combination_keys = [key for study in studies for key in study.scores]
    methods = methods or dict.fromkeys(["none", *(method for method, _ in combination_keys)])
    records = {}
    for study in studies:
        record = records.get(study.record.label, study.record)
        sizes = list(dict.fromkeys([*record.train_rows, study.train_rows]))
        records[record.label] = record.model_copy(update={"train_rows": sizes})
    training_sizes = list(dict.fromkeys(study.train_rows for study in studies if study.train_rows))
    return Manifest(
        **{"name": "made up", "created": "", "suite": {}, "versions": {}, "timings": {}},
        design={
            "seeds": studies[0].design.seeds,
            "metrics": ["roc_auc"],
            "train_rows": training_sizes,
        }
        | design_fields,
        datasets=list(records.values()),
        arms=[
            {"name": name, "title": name, "kind": "generator"}
            | dict(zip(("augmenter", "amount"), name.split(), strict=False))
            | {"is_random": name in random_methods}
            | ({"kind": name} if name in ("none", "rule") else {})
            for name in methods
        ],
        classifiers=[
            {"name": name, "title": name, "classifier": name}
            for name in classifiers or dict.fromkeys(name for _, name in combination_keys)
        ],
        metrics={
            name: {key: getattr(plugins[name], key) for key in ("higher_is_better", "needs")}
            | {"title": name, "classes": "any", "margin": 0.01}
            for name in plugins
        },
        withheld=[{"dataset": "d", "augmenter": name, "share": 1} for name in withheld],
        tasks={"run": 0, "cached": 0, "failed": 0},
    )


def evaluate_studies(*studies, skipped=(), plugins=None, **manifest_options):
    """Return all statistics tables. `manifest_options` are passed to `build_manifest`."""
    manifest = build_manifest(*studies, plugins=plugins or {}, **manifest_options)
    table_parts = ResultTableBuilder()
    for study in studies:
        record = next(
            dataset_record
            for dataset_record in manifest.datasets
            if dataset_record.label == study.record.label
        )
        context = EvaluationContext(manifest, record, study.train_rows)
        held_out = HeldOutIndex.from_splits(study.y, len(study.classes), study.groups, study.splits)
        with closing(SpooledArrayStore(None)) as array_store:
            evaluation = DatasetEvaluator(
                context, held_out, study.subgroups, plugins or {}, array_store, table_parts
            )
            evaluation.add_predictions(study.build_prediction_batch(context, held_out))
            evaluation.add_comparisons(
                (context.methods.index((method, "")), context.classifiers.index(classifier))
                for method, classifier in skipped
            )
    return build_statistics_tables(table_parts, manifest)

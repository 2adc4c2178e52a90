"""The metrics of a run, by name. Imports neither NumPy nor pandas."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, override

from bench.components.metric import Metric
from bench.metrics.builtin import agreement, aliases, diagnostics, discrimination, losses, rates

if TYPE_CHECKING:
    import numpy as np

    from bench.results.manifest import DatasetRecord, Manifest

MAX_RARE_PREVALENCE = 0.1
"""Below this prevalence, a threshold of 0.5 gives almost no positive predictions."""
_LAST_FORMAT_POOLING_SITES = 2

# The modules are imported statically, so that the cache key of model selection covers them.
METRICS: dict[str, Metric] = {
    cls.name: cls.model_construct()  # Skips building a validator for each class at startup.
    for module in (agreement, rates, discrimination, losses, diagnostics, aliases)
    for cls in vars(module).values()
    if isinstance(cls, type) and issubclass(cls, Metric) and "name" in vars(cls)
}
"""The built-in metrics, in the order of listings and result tables."""


class RecordedMetric(Metric):
    """The attributes of a plugin metric, restored from a manifest without the plugin's code."""

    @override
    def score(self, y: np.ndarray, predicted: np.ndarray) -> float:
        raise TypeError(f"metric {self.name!r} was restored from a manifest and cannot score rows")


@functools.cache
def _build_recorded_metric(**attributes: Any) -> Metric:
    cls: type[Metric] = type("RecordedMetric", (RecordedMetric,), attributes)
    return cls.model_construct()


def get_canonical_name(name: str) -> str:
    """Return the name under which a metric is computed: `recall` for `sensitivity`."""
    return METRICS[name].canonical_name if name in METRICS else name


def get_metrics(manifest: Manifest) -> dict[str, Metric]:
    """Return the built-in metrics and the run's recorded plugin metrics, by name."""
    return METRICS | {
        name: _build_recorded_metric(
            name=name,
            short_name=record.title,
            **record.model_dump(exclude={"title", "description"}),
        )
        for name, record in manifest.metrics.items()
    }


def is_pooled_metric(
    metric: Metric, dataset: DatasetRecord, manifest: Manifest, is_subgroup: bool = False
) -> bool:
    """Return whether `metric` is reported on each seed's pooled predictions, not split by split."""
    if is_subgroup:
        # Ranking across sites would reward a score offset between their separate models.
        return not (dataset.sites and metric.needs == "scores")
    if dataset.sites:
        # A site is a whole test set. Formats 1 and 2 pooled the calibration metrics over sites.
        return metric.is_pooled and manifest.format_version <= _LAST_FORMAT_POOLING_SITES
    is_biased = metric.has_small_sample_bias or (
        metric.needs == "labels" and not metric.recorded_field
    )
    return metric.is_pooled or (is_biased and manifest.design.aggregate == "pooled")


def compute_equivalence_margin(name: str, dataset: DatasetRecord, manifest: Manifest) -> float:
    """Return the equivalence margin of the metric `name`: the suite's, or else the default."""
    for configured_name, margin in manifest.design.margin.items():
        if get_canonical_name(configured_name) == get_canonical_name(name):
            return margin
    row_count = sum(dataset.classes.values())
    class_fractions = [count / row_count for count in dataset.classes.values()]
    return get_metrics(manifest)[name].compute_default_margin(class_fractions)


def suggest_default_metrics(
    class_counts: Mapping[str, int], positive_class: str | None
) -> list[str]:
    """Return the default metric names for a target. A rare outcome gets no label metric."""
    if positive_class is None:
        return ["roc_auc", "balanced_accuracy", "f1_macro", "brier"]
    if class_counts[positive_class] < MAX_RARE_PREVALENCE * sum(class_counts.values()):
        return ["roc_auc", "auprc", "brier", "log_loss"]
    return ["roc_auc", "brier", "sensitivity", "specificity"]

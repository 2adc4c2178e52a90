"""The tables `models` and `coefficients`: the reported model, fitted on its development rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from bench.engine.caching.cache import Cache
from bench.engine.execution.execute import TaskFailure
from bench.engine.execution.runner import RunLog
from bench.engine.planning.graph import TaskGraph
from bench.engine.planning.model_fit import ModelFitPlan
from bench.engine.planning.plan import Plan
from bench.engine.tasks.base import CacheKey
from bench.engine.tasks.coefficients import LinearModel, TermValues
from bench.pipeline.equation import MISSING_LEVEL
from bench.results.keys import CombinationKey
from bench.results.reported_model import INTERCEPT_NAME

type GraphRunner = Callable[[TaskGraph], RunLog]

UPPER_QUANTILE = 0.975
# If more resamples fail, those that remain are not representative.
MIN_FINISHED_RESAMPLE_FRACTION = 0.9


@dataclass
class ModelRows:
    """The result rows of one reported model, or the failure of its fit."""

    rows_by_table: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    failure: TaskFailure | None = None


def fit_reported_model(
    plan: Plan, key: CombinationKey, cache: Cache, run_graph: GraphRunner
) -> ModelRows:
    """Fit the combination `key` if it is linear or `report.model` names it, and build its rows."""
    fit_plan = ModelFitPlan(plan, key)
    if not (fit_plan.classifier.classifier.is_linear or plan.experiment.reported_model):
        return ModelRows()
    fit_graph, model_key = fit_plan.build_fit_graph()
    log = run_graph(fit_graph)
    if not log.is_finished(model_key):
        return ModelRows(failure=log.failed[log.blocked.get(model_key, model_key)])
    if (model := _read_model(model_key, log, cache)) is None:
        return ModelRows()
    summary = {"rows": len(fit_plan.train_indices), "link": model.link, "interval": "wald"}
    errors = model.wald_errors
    quantile = ndtri(UPPER_QUANTILE)
    if errors is None:
        resample_count = fit_plan.select_resample_count(fit_graph)
        graph, keys = fit_plan.build_bootstrap_graph(resample_count, model.transforms)
        log = run_graph(graph)
        refits = [refit for refit_key in keys if (refit := _read_model(refit_key, log, cache))]
        summary |= {"interval": "", "resamples": resample_count, "refits": len(refits)}
        if refits and len(refits) >= MIN_FINISHED_RESAMPLE_FRACTION * resample_count:
            summary["interval"] = "bootstrap"
            errors = _compute_bootstrap_errors(model.coefficients, refits)
            quantile = stdtrit(min(len(refits), fit_plan.unit_count) - 1, UPPER_QUANTILE)
    rows = _iter_coefficient_rows(model, errors or {}, quantile, fit_plan.dataset.data.classes)
    return ModelRows(
        {"models": [key._asdict() | summary], "coefficients": [key._asdict() | row for row in rows]}
    )


def _read_model(key: CacheKey, log: RunLog, cache: Cache) -> LinearModel | None:
    if not log.is_finished(key):
        return None
    record, model = cache.read_entry(key)
    return None if record.skip_reason else model


def _compute_bootstrap_errors(coefficients: TermValues, refits: list[LinearModel]) -> TermValues:
    """Return the SD of each coefficient over the refits in which it has the same meaning."""
    first_levels = dict(reversed(coefficients.keys()))
    samples: dict[tuple[str, str], list[np.ndarray]] = {term: [] for term in coefficients}
    for refit in refits:
        refit_levels = dict(reversed(refit.coefficients.keys()))
        # A resample without a feature's reference level has another reference, and intercept.
        shifted_features = {
            name for name, level in first_levels.items() if refit_levels.get(name, level) != level
        }
        for (name, level), values in samples.items():
            if name in shifted_features or (shifted_features and not name):
                continue
            if name not in refit_levels:  # The feature was not selected.
                values.append(np.zeros_like(coefficients[name, level]))
            elif (name, level) in refit.coefficients:
                values.append(refit.coefficients[name, level])
    return {term: np.std(values, axis=0, ddof=1) for term, values in samples.items() if values[1:]}


def _iter_coefficient_rows(
    model: LinearModel, errors: TermValues, quantile: float, classes: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    for class_index, label in enumerate(classes[1:]):
        for (name, level), values in model.coefficients.items():
            coefficient = values[class_index]
            error = errors[name, level][class_index] if (name, level) in errors else 0
            bounds = coefficient + quantile * (error or np.nan) * np.array([-1, 1])
            with np.errstate(over="ignore"):
                odds_ratio, ci_low, ci_high = np.exp([coefficient, *bounds])
            fill_value = model.fill_values.get(name)
            row = {
                "class": label,
                "feature": name or INTERCEPT_NAME,
                "level": level,
                "coefficient": coefficient,
                "odds_ratio": odds_ratio,
                "ci_low": ci_low,
                "ci_high": ci_high,
                "se": error or None,
                "if_missing": f"{fill_value:.10g}" if isinstance(fill_value, float) else fill_value,
            }
            if level != MISSING_LEVEL and (transform := model.transforms.get(name)):
                row["knots"] = ", ".join(f"{knot:.10g}" for knot in transform.knots or ())
                row["zero_value"] = transform.zero_value
            yield row

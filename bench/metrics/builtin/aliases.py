"""Alternative names of metrics. An alias is scored only if the suite lists it."""

from bench.metrics.builtin.discrimination import AveragePrecision, RocAuc
from bench.metrics.builtin.rates import Precision, Recall


class Sensitivity(Recall):
    """Recall, by its clinical name."""

    name = "sensitivity"
    short_name = "Sensitivity"
    alias_of = Recall.name


class PositivePredictiveValue(Precision):
    """Precision, by its clinical name."""

    name = "ppv"
    short_name = "PPV"
    alias_of = Precision.name


class Auprc(AveragePrecision):
    """The area under the precision-recall curve."""

    name = "auprc"
    short_name = "AUPRC"
    alias_of = AveragePrecision.name


class CStatistic(RocAuc):
    """The concordance statistic."""

    name = "c_statistic"
    short_name = "C statistic"
    alias_of = RocAuc.name
    is_always_estimated = False

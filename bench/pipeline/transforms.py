"""Non-linear terms of numeric features: logarithms and restricted cubic splines."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.pipeline.encoding import EncodedFeatures, Encoder, Encoding, FrameEncoder, Scaling

LOG_TERM = "(log)"
# Harrell's quantiles for the first knot, by knot count. The others are evenly spaced in between.
OUTER_KNOT_QUANTILES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
MIN_KNOT_COUNT = min(OUTER_KNOT_QUANTILES)
# Knots are rounded to this many digits of their range, so that a paper can print them exactly.
KNOT_DIGITS = 3


@dataclass(frozen=True)
class ColumnTransform:
    """A logarithm, a restricted cubic spline, or a spline of the logarithm, of one feature."""

    name: str
    is_log: bool
    knot_count: int
    """0 for no spline."""
    zero_value: float | None = None
    """Fitted: the argument of the logarithm for a value that is not positive."""
    knots: tuple[float, ...] | None = None
    """Fitted: in the original units. Empty if the feature has too few distinct values."""

    @property
    def term_names(self) -> list[str]:
        """The name of each term of a fitted transform. A linear term has an empty name."""
        spline_numbers = range(1, len(self.knots or ()) - 1)
        return [LOG_TERM if self.is_log else "", *(f"(spline {n})" for n in spline_numbers)]

    def fit(self, values: np.ndarray) -> Self:
        """Return the transform fitted on the training `values`, or itself if it is fitted."""
        if self.knots is not None:
            return self
        values = values[~np.isnan(values)]
        zero_value = None
        if self.is_log:
            # One digit, so that the equation does not disclose the smallest value.
            zero_value = float(f"{values[values > 0].min() / 2:.0e}") if any(values > 0) else 1.0
        fitted = replace(self, zero_value=zero_value, knots=())
        if not self.knot_count or not len(values) or not np.ptp(values):
            return fitted
        outer_quantile = OUTER_KNOT_QUANTILES[self.knot_count]
        quantiles = np.linspace(outer_quantile, 1 - outer_quantile, self.knot_count)
        knots = np.unique(np.quantile(fitted._replace_zeros(values), quantiles))
        if len(knots) < MIN_KNOT_COUNT:
            return fitted
        resolution = min(np.diff(knots).min(), knots[0] if self.is_log else math.inf)
        decimals = KNOT_DIGITS - 1 - math.floor(math.log10(resolution))
        return replace(fitted, knots=tuple(round(knot, decimals) for knot in knots.tolist()))

    def compute_terms(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the value of each of `term_names`, in the basis of Harrell's `rcs`."""
        # scikit-learn's B-splines are not restricted, and cannot be written as a short formula.
        knots = np.array(self.knots)
        if self.is_log:
            values = np.log(self._replace_zeros(values))
            knots = np.log(knots)
        if not len(knots):
            return [values]
        knot_span = float(knots[-1] - knots[0])
        offsets: np.ndarray = values - knots[:, None]
        distances = offsets.clip(min=0)
        cubes = distances**3 / knot_span**2
        last_weights = (knots[-2] - knots[:-2, None]) / (knots[-1] - knots[-2])
        return [values, *(cubes[:-2] - (1 + last_weights) * cubes[-2] + last_weights * cubes[-1])]

    def format_term(self, term_name: str) -> str:
        """Return the name of one of `term_names` in `format_definitions`, as in "s1(age)"."""
        if term_name in ("", LOG_TERM):
            return f"ln({self.name})" if self.is_log else self.name
        return f"s{self.term_names.index(term_name)}({self.name})"

    def format_definitions(self) -> list[str]:
        """Return a formula or rule for each non-linear term, with p(x) for max(x, 0)^3."""
        definitions = []
        if self.is_log:
            definitions.append(f"Use {self.zero_value:.10g} where {self.name} is 0 or less.")
        knots = [f"ln({knot:.10g})" if self.is_log else f"{knot:.10g}" for knot in self.knots or ()]
        knots = [f"({knot})" if knot.startswith("-") else knot for knot in knots]
        argument = self.format_term("")
        for term_name, knot in zip(self.term_names[1:], knots, strict=False):
            first, *_, penultimate, last = knots
            definitions.append(
                f"{self.format_term(term_name)} = (p({argument} - {knot})"
                f" - p({argument} - {penultimate}) x ({last} - {knot}) / ({last} - {penultimate})"
                f" + p({argument} - {last}) x ({penultimate} - {knot}) / ({last} - {penultimate}))"
                f" / ({last} - {first})^2"
            )
        return definitions

    def _replace_zeros(self, values: np.ndarray) -> np.ndarray:
        return np.where(values <= 0, self.zero_value or 1.0, values) if self.is_log else values


class TermEncoder:
    """An encoder that first replaces each transformed feature by its terms, fitted on `X`."""

    def __init__(
        self,
        X: pd.DataFrame,
        transforms: Iterable[ColumnTransform],
        scale: Scaling,
        encode: Encoding,
    ) -> None:
        self.transforms = {
            transform.name: transform.fit(X[transform.name].to_numpy(float))
            for transform in transforms
        }
        self.term_columns = {name: [name] for name in X.columns}
        """The columns of `term_encoder` for each feature."""
        for name, transform in self.transforms.items():
            for term_name in transform.term_names[1:]:
                column_name = f"{name} {term_name}"
                while column_name in X:
                    column_name += "?"
                self.term_columns[name].append(column_name)
        self.term_encoder: Any = build_encoder(self._expand_terms(X), (), scale, encode)
        self.levels: dict[str, Any] = self.term_encoder.levels
        self.width: int = self.term_encoder.width
        self.widths: dict[str, int] = {
            name: sum(self.term_encoder.widths[column] for column in columns)
            for name, columns in self.term_columns.items()
        }

    def transform(self, X: pd.DataFrame) -> EncodedFeatures:
        """Return the encoded terms of `X`."""
        return self.term_encoder.transform(self._expand_terms(X))

    def copy_features(self, encoded: Any, names: Sequence[str] | None) -> EncodedFeatures:
        """Return a copy of all terms of the features `names` (None for all)."""
        columns = names and [column for name in names for column in self.term_columns[name]]
        return self.term_encoder.copy_features(encoded, columns)

    def concatenate_rows(self, batches: list[Any]) -> EncodedFeatures:
        """Concatenate encoded batches by row."""
        return self.term_encoder.concatenate_rows(batches)

    def _expand_terms(self, X: pd.DataFrame) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for name, term_columns in self.term_columns.items():
            terms = [X[name].array]
            if name in self.transforms:
                terms = self.transforms[name].compute_terms(X[name].to_numpy(float))
            columns |= dict(zip(term_columns, terms, strict=True))
        return pd.DataFrame(columns)


type AnyEncoder = Encoder | FrameEncoder | TermEncoder


def build_encoder(
    X: pd.DataFrame, transforms: Sequence[ColumnTransform], scale: Scaling, encode: Encoding
) -> AnyEncoder:
    """Fit the encoder for a classifier's preprocessing settings on the training rows `X`."""
    if transforms:
        return TermEncoder(X, transforms, scale, encode)
    return FrameEncoder(X, scale) if encode == "none" else Encoder(X, scale)

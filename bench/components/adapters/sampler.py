"""Adapters for classes with `fit_resample`, as in imbalanced-learn and smote_variants."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from bench.components.adapters.estimator import EstimatorAdapter, get_source_class
from bench.components.adapters.imblearn_compat import (
    OVER_SAMPLING,
    UNDER_SAMPLING,
    get_sampling_type,
)
from bench.components.amounts import count_rows_to_add, count_rows_to_keep
from bench.components.augmenter import Generator, Resampler, Sampler
from bench.components.base import NotApplicableError
from bench.components.class_parameters import resolve_class_codes
from bench.components.imports import get_signature_parameters
from bench.components.library_classifier import get_constructor_parameters
from bench.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from bench.components.adapters.sampler_matrix import SamplerMatrix

# imbalanced-learn's amount is the target size of each class. That of smote_variants is a fraction
# of the difference between the sizes of the smallest and the largest class.
STRATEGY_PARAMETER = "sampling_strategy"
PROPORTION_PARAMETER = "proportion"
CATEGORICAL_PARAMETER = "categorical_features"
# SMOTETomek and SMOTEENN use only the amount of the oversampler in this parameter, if it is set.
NESTED_SAMPLER_PARAMETER = "smote"


class SamplerAdapter(EstimatorAdapter, Resampler):
    """A resampler that wraps a third-party class with `fit_resample`."""

    balance: float | None = None

    @property
    def uses_randomness(self) -> bool | None:  # type: ignore[override]
        """False for a class of imbalanced-learn without `random_state`, else None for unknown.

        That library takes all randomness from this parameter. A class from elsewhere, or an object
        among the parameters, may use a global generator instead.
        """
        is_deterministic = (
            get_source_class(self.source).__module__.startswith("imblearn.")
            and not self._accepts_parameter("random_state")
            and _is_plain_data(self.get_settings())
        )
        return False if is_deterministic else None

    @property
    def copies_rows(self) -> bool:  # type: ignore[override]
        """Whether the sampler duplicates real rows by design."""
        return _is_copying_sampler(self.source)

    def check(self) -> None:
        """Raise `InputError` unless `source` is a sampler that accepts `params` and `balance`."""
        self.validate_source("fit_resample")
        name = self.get_display_name()
        if self.balance is not None and not self._amount_parameter:
            raise InputError(f"{name} takes no amount.")
        has_amount = self._amount_parameter in self.params
        if self._strategy_path != STRATEGY_PARAMETER:
            if has_amount:
                raise InputError(
                    f"{name} ignores `{STRATEGY_PARAMETER}` if it has its own "
                    f"`{NESTED_SAMPLER_PARAMETER}`. Use `balance`, or set it on that sampler."
                )
            has_amount = not self._balances_by_default
        if self.balance is not None and has_amount:
            raise InputError(f"{name} takes `balance` or `{self._amount_parameter}`, not both.")
        sampler = self.build_instance(0)
        for path, value in sampler.get_params().items() if hasattr(sampler, "get_params") else ():
            if path.endswith(f"__{CATEGORICAL_PARAMETER}") and value is not None:
                raise InputError(
                    f"{name} would pass its {path.partition('__')[0]} one-hot columns, not your "
                    "table's. List the steps under `chain` instead."
                )

    def build_instance(self, seed: int, **overrides: Any) -> Any:
        """Return a new sampler, with `categorical_features` defaulting to "auto"."""
        needs_categorical_default = (
            self._accepts_parameter(CATEGORICAL_PARAMETER)
            and CATEGORICAL_PARAMETER not in self.get_settings()
        )
        return super().build_instance(
            seed,
            **({CATEGORICAL_PARAMETER: "auto"} if needs_categorical_default else {}) | overrides,
        )

    def compute_requested_changes(
        self, class_counts: Mapping[str, int]
    ) -> Mapping[str, int] | None:
        """Return the target change in row count per class, or None if `params` determine it."""
        if self.balance is None and not self._balances_by_default:
            return None
        if self._is_oversampler:
            return count_rows_to_add(class_counts, self.balance or 1)
        return {
            label: retained_count - class_counts[label]
            for label, retained_count in count_rows_to_keep(class_counts, self.balance or 1).items()
        }

    def resample(self, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        """Encode `X`, run the sampler and decode its output."""
        import pandas as pd

        codes, labels = pd.factorize(y)
        matrix = self.build_matrix(X)
        class_counts = Counter(y)
        count_changes = self.compute_requested_changes(class_counts)
        if self._amount_parameter == PROPORTION_PARAMETER and len(labels) > 2:
            if count_changes is None:
                raise NotApplicableError(
                    f"{PROPORTION_PARAMETER} needs two classes; `balance` takes more"
                )
            rows, codes = self._resample_one_vs_rest(matrix, codes, [*count_changes.values()], seed)
        else:
            amount_params = self._build_amount_params(class_counts, count_changes)
            rows, codes = self.run_sampler(matrix, matrix.real_rows, codes, seed, amount_params)
        return matrix.decode_rows(rows), pd.Series(labels[codes])

    def as_generator(self) -> Generator | None:
        """Return a generator of the synthetic rows if this is an oversampler, else None."""
        if not self._is_oversampler:
            return None
        return OversamplerGenerator(source=self.source, params=self.params)

    def build_matrix(self, X: pd.DataFrame) -> SamplerMatrix:
        """Encode `X` as the sampler expects: with level codes if it supports them, else one-hot."""
        from bench.components.adapters.sampler_matrix import (
            SamplerMatrix,
            validate_categorical_features,
        )

        if (
            categorical_features := self.get_settings().get(CATEGORICAL_PARAMETER)
        ) is not None and self._accepts_parameter(CATEGORICAL_PARAMETER):
            validate_categorical_features(categorical_features, X)
        is_categorical_only = any(
            base.__name__ == "SMOTEN" for base in get_source_class(self.source).__mro__
        )
        return SamplerMatrix(
            X, one_hot=not (is_categorical_only or self._accepts_parameter(CATEGORICAL_PARAMETER))
        )

    def run_sampler(
        self, matrix: SamplerMatrix, rows: np.ndarray, y: np.ndarray, seed: int, amount_params: dict
    ) -> tuple[np.ndarray, np.ndarray]:
        """Call `fit_resample` on copies of `rows` and `y`, and return its rows and class codes."""
        import numpy as np

        categorical_params = (
            {CATEGORICAL_PARAMETER: matrix.categorical_indices}
            if self._accepts_parameter(CATEGORICAL_PARAMETER)
            else {}
        )
        resampled_rows, codes = self.build_instance(
            seed, **amount_params, **categorical_params
        ).fit_resample(rows.copy(), y.copy())
        if np.shape(resampled_rows)[1] != rows.shape[1]:
            raise NotApplicableError(
                f"{self.get_display_name()} replaces the features with its own"
            )
        return np.asarray(resampled_rows, dtype=float), np.asarray(codes, dtype=int)

    def oversample_class(
        self, matrix: SamplerMatrix, class_mask: np.ndarray, added_count: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Request `added_count` rows of the class in `class_mask`, one-vs-rest.

        Returns:
            All resampled rows, and their codes: 1 for the class and 0 for the others.
        """
        import numpy as np

        rows = matrix.real_rows
        class_size = int(class_mask.sum())
        other_indices = np.flatnonzero(~class_mask)
        if self._amount_parameter == STRATEGY_PARAMETER:
            return self.run_sampler(
                matrix,
                rows,
                class_mask.astype(int),
                seed,
                {self._strategy_path: {1: class_size + added_count}},
            )
        # smote_variants oversamples only the minority, so repeat the other rows to exceed it.
        repeated_indices = np.resize(other_indices, max(class_size + 1 - len(other_indices), 0))
        rows = np.vstack([rows, rows[repeated_indices]])
        y = np.append(class_mask, class_mask[repeated_indices]).astype(int)
        return self.run_sampler(
            matrix, rows, y, seed, _build_proportion_params(added_count, len(y) - 2 * class_size)
        )

    def _resample_one_vs_rest(
        self, matrix: SamplerMatrix, codes: np.ndarray, added_counts: list[int], seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        import numpy as np

        is_retained = np.ones(len(codes), bool)
        synthetic_rows = []
        synthetic_codes = []
        for code, added_count in enumerate(added_counts):
            if added_count:
                rows, binary_codes = self.oversample_class(matrix, codes == code, added_count, seed)
                is_synthetic = matrix.find_synthetic_rows(rows, binary_codes, codes == code)
                if not binary_codes[is_synthetic].all():
                    raise NotApplicableError("it changes the larger class, so it needs two classes")
                is_retained &= matrix.find_retained_rows(rows)
                synthetic_rows.append(rows[is_synthetic])
                synthetic_codes.append(np.full(is_synthetic.sum(), code))
        return np.vstack([matrix.real_rows[is_retained], *synthetic_rows]), np.concatenate(
            [codes[is_retained], *synthetic_codes]
        )

    def _build_amount_params(
        self, class_counts: Mapping[str, int], count_changes: Mapping[str, int] | None
    ) -> dict:
        """Return the library's amount parameter, if it must differ from the one in `params`."""
        if self.balance is not None and count_changes is not None:
            if self._amount_parameter == PROPORTION_PARAMETER:
                sizes = class_counts.values()
                return _build_proportion_params(
                    max(count_changes.values()), max(sizes) - min(sizes)
                )
            return {
                self._strategy_path: {
                    code: class_counts[label] + count_changes[label]
                    for code, label in enumerate(class_counts)
                }
            }
        if isinstance(strategy := self._get_parameter(self._strategy_path), Mapping | list):
            codes = resolve_class_codes(STRATEGY_PARAMETER, list(strategy), list(class_counts))
            encoded_strategy = (
                dict(zip(codes, strategy.values(), strict=True))
                if isinstance(strategy, Mapping)
                else codes
            )
            return {self._strategy_path: encoded_strategy}
        return {}

    def _accepts_parameter(self, parameter: str) -> bool:
        return parameter in get_constructor_parameters(get_source_class(self.source))

    @property
    def _amount_parameter(self) -> str:
        if get_sampling_type(get_source_class(self.source)) in (OVER_SAMPLING, UNDER_SAMPLING):
            return STRATEGY_PARAMETER
        return PROPORTION_PARAMETER if self._accepts_parameter(PROPORTION_PARAMETER) else ""

    @property
    def _strategy_path(self) -> str:
        """The `set_params` name of the `sampling_strategy` that the sampler uses."""
        if self.get_settings().get(NESTED_SAMPLER_PARAMETER) is None:
            return STRATEGY_PARAMETER
        return f"{NESTED_SAMPLER_PARAMETER}__{STRATEGY_PARAMETER}"

    def _get_parameter(self, name: str) -> Any:
        """Return the value that the sampler gets for `name`, or None if it takes none."""
        if "__" in name:
            return self.build_instance(0).get_params().get(name)
        parameter = get_signature_parameters(get_source_class(self.source)).get(name)
        return self.get_settings().get(name, parameter and parameter.default)

    @property
    def _is_oversampler(self) -> bool:
        is_imblearn_oversampler = get_sampling_type(get_source_class(self.source)) == OVER_SAMPLING
        return is_imblearn_oversampler or self._amount_parameter == PROPORTION_PARAMETER

    @property
    def _balances_by_default(self) -> bool:
        name = self._amount_parameter
        amount = self._get_parameter(self._strategy_path if name == STRATEGY_PARAMETER else name)
        return isinstance(amount, str | float | int) and amount in ("auto", 1)


def _is_plain_data(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def _is_copying_sampler(source: Any) -> bool:
    has_copy_tag = "SCpy" in getattr(source, "categories", ())  # A smote_variants tag.
    return has_copy_tag or get_source_class(source).__name__ == "RandomOverSampler"


def _build_proportion_params(added_count: int, size_difference: int) -> dict[str, float]:
    # The library rounds down; the extra half row prevents losing a row to floating-point error.
    return {PROPORTION_PARAMETER: (added_count + 0.5) / size_difference} if size_difference else {}


class OversamplerGenerator(EstimatorAdapter, Generator):
    """A generator of an oversampler's synthetic rows, per class, for quality assessment."""

    exact_counts = False

    @property
    def copies_rows(self) -> bool:  # type: ignore[override]
        """Whether the oversampler duplicates real rows by design."""
        return _is_copying_sampler(self.source)

    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> Sampler:
        """Return a sampler that runs the oversampler on each call."""
        return partial(self._sample_class, X, y)

    def _sample_class(
        self, X: pd.DataFrame, y: pd.Series, label: str, n: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        resampler = SamplerAdapter(source=self.source, params=self.params)
        matrix = resampler.build_matrix(X)
        class_mask = (y == label).to_numpy()
        rows, binary_codes = resampler.oversample_class(
            matrix, class_mask, n, int(rng.integers(2**31))
        )
        return matrix.decode_rows(
            rows[matrix.find_synthetic_rows(rows, binary_codes, class_mask) & (binary_codes == 1)][
                :n
            ]
        )

import inspect
import threading
from importlib.util import find_spec

import numpy as np
import pytest

import bench
import bench_plugins
from bench.components.augmenter import Augmenter
from bench.components.conformance import VALID_ROWS_CHECK
from bench.testing import check_augmenter, run_checks

BUILTIN_AUGMENTERS = [
    cls
    for cls in bench_plugins.bench_components()
    if issubclass(cls, Augmenter) and cls.name != "command"
]


@pytest.mark.parametrize("cls", BUILTIN_AUGMENTERS, ids=lambda cls: cls.name)
def test_builtin_augmenter_passes_conformance_checks(cls):
    if not all(map(find_spec, cls.requires)):
        pytest.skip(f"{cls.name} is not installed")
    fast_params = {"updates": 2} if "updates" in cls.model_fields else {}
    sdv_params = {"epochs": 1, "batch_size": 20} if cls.name.startswith("sdv_") else {}
    check_augmenter(
        cls(**(sdv_params if sdv_params and "epochs" in cls.model_fields else fast_params))
    )


def collect_failures(augmenter):
    """Return the message of each failed conformance check, by check name."""
    return {
        check_result.check: check_result.message
        for check_result in run_checks(augmenter)
        if not check_result.passed
    }


class CopyingGenerator(bench.Generator):
    """Generator that samples real rows and applies `corrupt` to them."""

    corrupt: object = None

    def fit(self, X, y, seed):
        def sample(label, n, rng):
            rows = X[y == label].sample(n, replace=True, random_state=rng)
            return self.corrupt(rows) if self.corrupt else rows

        return sample


class InputMutatingGenerator(CopyingGenerator):
    def fit(self, X, y, seed):
        X["age"] = X["age"] / 100
        return super().fit(X, y, seed)


class UnseededFitGenerator(CopyingGenerator):
    def fit(self, X, y, seed):
        return super().fit(X.assign(age=X["age"] + np.random.default_rng().random()), y, seed)


class FixedSeed(bench.Generator):
    def fit(self, X, y, seed):
        return lambda label, n, rng: X[y == label].sample(n, replace=True, random_state=0)


class LabelIgnoringGenerator(bench.Generator):
    def fit(self, X, y, seed):
        return lambda label, n, rng: X.sample(n, replace=True, random_state=rng)


class UndeclaredRandomGenerator(CopyingGenerator):
    uses_randomness = False


class StatefulGenerator(bench.Generator):
    def fit(self, X, y, seed):
        shared_rng = np.random.default_rng(seed)
        return lambda label, n, rng: X[y == label].sample(n, replace=True, random_state=shared_rng)


class UnpicklableGenerator(CopyingGenerator):
    def fit(self, X, y, seed):
        lock = threading.Lock()
        sampler = super().fit(X, y, seed)
        return lambda *request: lock and sampler(*request)


class SixRowMinimumGenerator(CopyingGenerator):
    def fit(self, X, y, seed):
        X.groupby(y).sample(6, random_state=seed)
        return super().fit(X, y, seed)


class BinaryOnlyGenerator(CopyingGenerator):
    def fit(self, X, y, seed):
        _negative, _positive = y.unique()
        return super().fit(X, y, seed)


def get_fixed_permutation(X):
    return np.random.default_rng(42).permutation(len(X))


class FixedSeedResampler(bench.Resampler):
    uses_randomness = True

    def resample(self, X, y, seed):
        return X.iloc[get_fixed_permutation(X)], y.iloc[get_fixed_permutation(X)]


class UnseededWeightResampler(bench.Resampler):
    def resample(self, X, y, seed):
        return X, y, np.random.default_rng().random(len(X))


class InputMutatingResampler(bench.Resampler):
    def resample(self, X, y, seed):
        y.pop(0)
        return X.drop(0), y


class SingleClassResampler(bench.Resampler):
    def resample(self, X, y, seed):
        return X[y == y[0]], y[y == y[0]]


class StubDecisionRule(bench.DecisionRule):
    label_function: object

    def fit(self, y, scores, probabilities, positive):
        return self.label_function


class StubChooser(bench.Chooser):
    choice_function: object

    def choose(self, signed_scores):
        return self.choice_function(signed_scores)


def predict_random_labels(scores):
    return np.random.default_rng().integers(2, size=len(scores))


def predict_assuming_positive_scores(scores):
    return np.array([np.flatnonzero(row > 0.0)[len(row) - 1] for row in scores])


@pytest.mark.parametrize(
    ("augmenter", "expected_check", "expected_advice"),
    [
        (
            CopyingGenerator(corrupt=lambda rows: rows.drop(columns="sex")),
            VALID_ROWS_CHECK,
            "missing: ['sex']",
        ),
        (CopyingGenerator(corrupt=lambda rows: rows.to_numpy()), VALID_ROWS_CHECK, "DataFrame"),
        (CopyingGenerator(corrupt=lambda rows: rows.astype(str)), VALID_ROWS_CHECK, "floats"),
        (
            CopyingGenerator(corrupt=lambda rows: rows.assign(grade="9")),
            VALID_ROWS_CHECK,
            "cat.categories",
        ),
        (CopyingGenerator(corrupt=lambda rows: rows.assign(age=np.nan)), VALID_ROWS_CHECK, "NaN"),
        (
            CopyingGenerator(corrupt=lambda rows: rows.assign(age=np.inf)),
            VALID_ROWS_CHECK,
            "finite",
        ),
        (CopyingGenerator(corrupt=lambda rows: rows.head(100)), "counts as asked", "100 rows"),
        (InputMutatingGenerator(), "input left unchanged", "X.copy()"),
        (UnseededFitGenerator(), "same seed, same rows", "unseeded"),
        (FixedSeed(), "other seed, other rows", "fixed seed"),
        (UndeclaredRandomGenerator(), "other seed, other rows", "though it sets"),
        (LabelIgnoringGenerator(), "rows of the class asked for", "both classes"),
        (UnpicklableGenerator(), "sampler can be cached", "lock"),
        (SixRowMinimumGenerator(), "a class of five rows", "test_conformance.py:"),
        (BinaryOnlyGenerator(), "six classes", "ValueError"),
        (FixedSeedResampler(), "other seed, other rows", "default_rng(seed)"),
        (UnseededWeightResampler(), "same seed, same rows", "unseeded"),
        (InputMutatingResampler(), "input left unchanged", "y.copy()"),
        (SingleClassResampler(), VALID_ROWS_CHECK, "two classes"),
        (
            StubDecisionRule(label_function=lambda scores: scores[:, 1]),
            "one class code for each row",
            "class code",
        ),
        (
            StubDecisionRule(label_function=predict_random_labels),
            "same scores, same labels",
            "randomness",
        ),
        (
            StubDecisionRule(label_function=predict_assuming_positive_scores),
            "decision scores",
            "IndexError",
        ),
        (
            StubDecisionRule(label_function=lambda s: (s @ [-1, 1] > 0).astype(int)),
            "six classes",
            "ValueError",
        ),
        (StubChooser(choice_function=np.max), "chooses a method", "row index"),
        (
            StubChooser(choice_function=lambda m: m.mean(axis=1).argmax()),
            "passes over a failed method",
            "NaN",
        ),
        (
            StubChooser(choice_function=lambda m: np.random.randint(2, 8)),
            "same scores, same method",
            "randomness",
        ),
    ],
)
def test_faulty_plugin_fails_only_matching_check_with_advice(
    augmenter, expected_check, expected_advice
):
    failure_messages = collect_failures(augmenter)
    assert list(failure_messages) == [expected_check]
    assert expected_advice in failure_messages[expected_check]


def test_stateful_sampler_ignoring_rng_fails():
    assert "keep no state" in collect_failures(StatefulGenerator())["other seed, other rows"]


def test_generator_declaring_no_randomness_passes():
    class RoundRobinGenerator(bench.Generator):
        uses_randomness = False

        def fit(self, X, y, seed):
            return lambda label, n, rng: X.iloc[np.resize(np.flatnonzero(y == label), n)]

    assert not collect_failures(RoundRobinGenerator())


def test_check_augmenter_failure_raises_with_advice():
    with pytest.raises(AssertionError, match="FixedSeed fails these checks:\n- other seed"):
        check_augmenter(FixedSeed())


def test_cli_check_generator_ignoring_label_exits_1(project, cli):
    source = inspect.getsource(LabelIgnoringGenerator)
    project.write_file("mine.py", f'import bench\n{source}    name = "ignores_label"\n')
    status, stdout, _ = cli("check", "ignores_label", "--plugin", "mine.py")
    assert status == 1 and "FAIL  rows of the class asked for" in stdout


def test_resampler_ignoring_seed_without_declaration_gets_note():
    class Undeclared(FixedSeedResampler):
        uses_randomness = None

    notes = [check_result for check_result in run_checks(Undeclared()) if check_result.message]
    assert [(note.passed, "uses_randomness" in note.message) for note in notes] == [(True, True)]


def test_cli_check_exception_in_library_call_names_plugin_line(project, cli):
    source = """
        import bench

        class Typo(bench.Generator):
            name = "typo"

            def fit(self, X, y, seed):
                return lambda label, n, rng: X["agee"]
    """
    status, stdout, _ = cli("check", "typo", "--plugin", project.write_file("mine.py", source))
    assert status == 1 and "KeyError at mine.py:7" in stdout

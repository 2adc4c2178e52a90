"""Measure how often the data checks fire on sound data, and how often they find real problems.

Usage: python benchmarks/false_alarms.py [--repeats N] [--suite SUITE]

Without `--suite`, the datasets are simulated. With it, they are samples of the suite's files.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from bench.data.loading import LoadResult
from bench.data.options import TableOptions

FIRST_SEED = 1000  # The thresholds were chosen on smaller seeds.
SAMPLE_ROW_COUNT = 200
SIMULATED_ROW_COUNTS = (100, 200, 500, 2000)
# Problems that these public datasets have, by column: impossible values, two units, a missing-value
# code and a length of stay. An error about any other column is a false alarm.
REAL_PROBLEMS = {
    "thoracic_surgery": ["PRE5"],
    "liver_cancer": ["Leukocytes", "Platelets"],
    "covid_wuhan": ["Platelet count", "Red blood cell count"],
    "readmission": ["time_in_hospital"],
}

Columns = dict[str, np.ndarray]


def simulate_body_size(rng: np.random.Generator, row_count: int) -> Columns:
    height = rng.normal(170, 9, row_count).round()
    weight = (rng.lognormal(3.25, 0.15, row_count) * (height / 100) ** 2).round()
    age = rng.integers(20, 90, row_count)
    return {
        "bmi": (weight / (height / 100) ** 2).round(1),
        "bsa": np.sqrt(height * weight / 3600).round(2),
        "height": height,
        "weight": weight,
        "age": age,
        "birth_year": 2024 - age,
    }


def simulate_formulas(rng: np.random.Generator, row_count: int) -> Columns:
    systolic = rng.normal(130, 18, row_count).round()
    diastolic = (systolic / 2 + rng.normal(15, 7, row_count)).round()
    creatinine = rng.lognormal(0, 0.35, row_count).round(1)
    age = rng.integers(20, 90, row_count)
    is_female = rng.integers(0, 2, row_count)
    return {
        "systolic": systolic,
        "diastolic": diastolic,
        "mean_pressure": ((systolic + 2 * diastolic) / 3).round(1),
        "pulse_pressure": systolic - diastolic,
        "creatinine": creatinine,
        "age": age,
        "female": is_female,
        "egfr": (175 * creatinine**-1.154 * age**-0.203 * 0.742**is_female).round(1),
    }


def simulate_correlated(rng: np.random.Generator, row_count: int) -> Columns:
    factor = rng.normal(size=row_count)
    noise_sd = rng.uniform(0.2, 1)
    return {
        f"x{index}": (50 + 8 * (factor + rng.normal(0, noise_sd, row_count))).round(1)
        for index in range(rng.integers(4, 16))
    }


def simulate_digit_preference(rng: np.random.Generator, row_count: int) -> Columns:
    is_rounded = rng.random(row_count) < rng.uniform(0.3, 0.7)
    step = np.where(is_rounded, rng.choice([2, 5, 10]), 1)
    return {
        "systolic": (rng.normal(130, 20, row_count) / step).round() * step,
        "pulse": (rng.normal(80, 15, row_count) / step).round() * step,
        "ward": np.where(is_rounded, "general", "intensive"),
        "age": rng.integers(20, 90, row_count),
    }


def simulate_skewed(rng: np.random.Generator, row_count: int) -> Columns:
    creatinine = rng.lognormal(4.4, 0.35, row_count).round()
    creatinine[0] = rng.integers(700, 1500)
    return {
        "creatinine": creatinine,
        "marker": np.exp(1.5 + 0.7 * rng.standard_t(5, row_count)).round(2),
        "ferritin": rng.lognormal(5, 1.3, row_count).round(),
        "troponin": np.maximum(rng.lognormal(-5, 2.5, row_count), 0.01).round(2),
    }


def build_frame(columns: Columns, rng: np.random.Generator) -> pd.DataFrame:
    """Add an outcome that depends on the first column."""
    frame = pd.DataFrame(columns)
    logits = 4 * (frame.iloc[:, 0].rank(pct=True) - 0.6)
    return frame.assign(outcome=(rng.logistic(size=len(frame)) < logits).astype(int))


def add_duplicates(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return pd.concat([frame, frame.sample(frac=0.2, random_state=rng)])


def add_edited_duplicates(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    frame = frame.assign(**{name: rng.lognormal(3, 0.3, len(frame)).round(2) for name in "abcd"})
    return pd.concat([frame, frame.sample(frac=0.2, random_state=rng).round({"a": 1, "b": 1})])


def add_visits(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    subjects = frame.iloc[: len(frame) // 3, [0, 1, -1]]
    visits = pd.concat([subjects.assign(q1=np.arange(len(subjects)) + 1)] * 3)
    return visits.assign(**{name: rng.lognormal(3, 0.3, len(visits)).round(1) for name in "abcd"})


def add_record_number(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    values = rng.lognormal(0, 0.35, len(frame)).round(2)
    return frame.assign(q1=np.append(rng.integers(10**5, 10**9), values[1:]))


def add_missing_code(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return frame.assign(q1=np.append([999, 999], rng.normal(95, 14, len(frame) - 2).round()))


def add_second_unit(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    factors = np.where(rng.random(len(frame)) < 0.2, rng.choice([18, 88.4]), 1)
    return frame.assign(q1=(rng.lognormal(1.5, 0.25, len(frame)) * factors).round(1))


def add_nested_outcome(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return frame.assign(q1=frame["outcome"] * (rng.random(len(frame)) < 0.6))


def add_missingness_by_class(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    is_missing = rng.random(len(frame)) < np.where(frame["outcome"], 0.01, 0.5)
    return frame.assign(q1=np.where(is_missing, np.nan, rng.normal(60, 10, len(frame)).round(1)))


SOUND_DESIGNS = [
    simulate_body_size,
    simulate_formulas,
    simulate_correlated,
    simulate_digit_preference,
    simulate_skewed,
]
PROBLEMS: list[Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]] = [
    add_duplicates,
    add_edited_duplicates,
    add_visits,
    add_record_number,
    add_missing_code,
    add_second_unit,
    add_nested_outcome,
    add_missingness_by_class,
]


def load_frame(frame: pd.DataFrame) -> tuple[bool, list[str]]:
    """Return whether rows are grouped or `group` is requested, and the error messages."""
    result = LoadResult(frame.reset_index(drop=True), TableOptions(target="outcome"))
    errors = result.diagnostics.errors
    is_grouped = result.grouping.groups is not None or any(
        error.key == ("group",) for error in errors
    )
    return is_grouped, [error.message for error in errors]


def measure_simulated(repeat_count: int) -> None:
    print(f"{'sound design':28} datasets  grouped  stopped")
    for simulate in SOUND_DESIGNS:
        counts = np.zeros(2, int)
        for seed in range(repeat_count):
            rng = np.random.default_rng(FIRST_SEED + seed)
            row_count = SIMULATED_ROW_COUNTS[seed % len(SIMULATED_ROW_COUNTS)]
            is_grouped, messages = load_frame(build_frame(simulate(rng, row_count), rng))
            counts += [is_grouped, bool(messages)]
        print(f"{simulate.__name__:28} {repeat_count:8} {counts[0]:8} {counts[1]:8}", flush=True)
    print(f"\n{'problem':28} datasets detected")
    for add_problem in PROBLEMS:
        detected_count = 0
        for seed in range(dataset_count := repeat_count // 4):
            rng = np.random.default_rng(FIRST_SEED + seed)
            frame = build_frame(SOUND_DESIGNS[seed % 3](rng, (200, 500)[seed % 2]), rng)
            is_grouped, messages = load_frame(add_problem(frame, rng))
            is_duplication = add_problem in (add_duplicates, add_edited_duplicates)
            detected_count += is_grouped if is_duplication else "q1" in " ".join(messages)
        print(f"{add_problem.__name__:28} {dataset_count:8} {detected_count:8}", flush=True)


def measure_samples(suite_path: Path, repeat_count: int, sample_path: Path) -> None:
    totals: Counter[str] = Counter()
    for settings in YAML(typ="safe").load(suite_path)["datasets"]:
        path = suite_path.parent / settings.pop("path")
        real_problems = REAL_PROBLEMS.get(path.name.partition(".")[0], [])
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        for seed in range(repeat_count if len(frame) > SAMPLE_ROW_COUNT else 1):
            sample = frame.sample(min(SAMPLE_ROW_COUNT, len(frame)), random_state=FIRST_SEED + seed)
            sample.to_csv(sample_path, index=False)
            errors = LoadResult(sample_path, TableOptions(**settings)).diagnostics.errors
            false_alarms = [
                error.message
                for error in errors
                if not any(re.search(rf"\b{name}\b", error.message) for name in real_problems)
            ]
            totals.update(
                samples=1, stopped=int(bool(errors)), false_alarms=int(bool(false_alarms))
            )
            for message in false_alarms:
                print(f"{path.name}, seed {seed}: {message[:150]}", flush=True)
    print(dict(totals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, help="default: 200 per design, or 25 per file")
    parser.add_argument("--suite", type=Path, help="a suite whose datasets are CSV files")
    arguments = parser.parse_args()
    if arguments.suite is None:
        measure_simulated(arguments.repeats or 200)
        return
    with tempfile.TemporaryDirectory() as directory:
        measure_samples(arguments.suite, arguments.repeats or 25, Path(directory) / "sample.csv")


if __name__ == "__main__":
    main()

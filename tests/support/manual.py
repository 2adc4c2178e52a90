"""The pages of the manual, their fenced blocks, and the data files that the examples read."""

import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path for pattern in ("*.md", "docs/**/*.md", "examples/*/*.md") for path in ROOT.glob(pattern)
)
PARSER = MarkdownIt("commonmark").enable("table")
CLINIC_SUITE = """\
datasets: [{path: clinic.csv, target: outcome, positive: relapsed}]
augmenters: [smote]
classifiers: [logistic]
"""


class Block(NamedTuple):
    """A fenced block. docs/development/contributing.md defines the attributes."""

    language: str
    attributes: dict
    code: str

    @property
    def is_runnable(self):
        name = self.attributes.get("requires")
        is_installed = name is None or bool(shutil.which(name) or find_spec(name))
        return is_installed and "external" not in self.attributes


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def read_blocks(page):
    """Return the fenced blocks of `page` that have a language. The others are diagrams."""
    blocks = []
    for token in PARSER.parse(page.read_text("utf-8")):
        if token.type == "fence" and token.info:
            language, *settings = shlex.split(token.info)
            attributes = dict(setting.split("=", 1) for setting in settings)
            blocks.append(Block(language, attributes, token.content))
    return blocks


def simulate_clinic(row_count, seed):
    rng = np.random.default_rng(seed)
    has_relapsed = rng.random(row_count) < 0.3
    admission_days = pd.to_timedelta(rng.integers(0, 1100, row_count), "D")
    return pd.DataFrame(
        {
            "patient": [f"P{seed}{index:04}" for index in range(row_count)],
            "site": rng.choice(["north", "south", "east"], row_count),
            "admitted": pd.Timestamp("2020-01-01") + admission_days,
            "age": rng.normal(60 + 6 * has_relapsed, 11).round(),
            "sex": rng.choice(["F", "M"], row_count),
            "sbp": rng.normal(130 + 5 * has_relapsed, 15).round(),
            "crp": rng.lognormal(2 + 0.4 * has_relapsed, 0.5).round(1),
            "pain": rng.choice(["none", "mild", "moderate", "severe"], row_count),
            "news2": rng.poisson(4 + 2 * has_relapsed),
            "outcome": np.where(has_relapsed, "relapsed", "well"),
        }
    )


def write_example_files(directory):
    """Write the files that the examples assume: a user's data, and parts of a checkout."""
    clinic = simulate_clinic(240, seed=0)
    frames_by_name = {
        "clinic.csv": clinic,
        "new_patients.csv": clinic.drop(columns="outcome").head(5),
        "other_hospital.csv": simulate_clinic(120, seed=1).rename(columns={"sex": "gender"}),
        "checkups.csv": clinic[["age", "sex"]].assign(serum_creatinine=np.linspace(0.5, 5, 240)),
    }
    for name, frame in frames_by_name.items():
        frame.to_csv(directory / name, index=False)
    (directory / "keel").mkdir()
    shutil.copy(ROOT / "plugins/datasets/tables/haberman.dat", directory / "keel")
    (directory / "clinic.yaml").write_text(CLINIC_SUITE)
    shutil.copy(ROOT / "examples/outside-methods/smooth.R", directory)

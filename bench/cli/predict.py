"""The output of `bench predict`: predictions, a model summary and the model's equation."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench import api
from bench.cli.output import (
    FORCE_ADVICE,
    encode_csv,
    print_text,
    validate_output_path,
    validate_path_unused,
    write_files,
)
from bench.errors import InputError
from bench.pipeline.equation_text import format_equation
from bench.results.file_replacement import validate_not_input
from bench.text import format_count, format_list

if TYPE_CHECKING:
    from bench.engine.predictor import Predictor

MAX_LISTED_CHOICES = 20
MAX_LISTED_REJECTIONS = 5


def write_predictions(input_path: Path, output_path: Path, force: bool, **options: Any) -> bool:
    """Fit the combination that `options` select, and write its predictions for `input_path`.

    Returns:
        Whether no row was rejected.
    """
    validate_output_path(output_path, force)
    if not input_path.is_file():
        raise InputError(f"{input_path}: no such file.")
    equation_path = output_path.with_suffix(".equation.txt")
    terms_path = output_path.with_suffix(".equation.csv")
    if not force:
        validate_path_unused(equation_path, FORCE_ADVICE)
        validate_path_unused(terms_path, FORCE_ADVICE)
    output_paths = [output_path, equation_path, terms_path]
    validate_not_input(output_paths, [input_path], api.OUTPUT_ADVICE)
    model, predictions = api.predict_file(file=input_path, output_paths=output_paths, **options)
    equation = model.equation_
    contents = {
        output_path: encode_csv(predictions),
        # A model without an equation must not leave an earlier model's files.
        equation_path: format_equation(equation, model.description_).encode() if equation else None,
        terms_path: encode_csv(equation.terms) if equation else None,
    }
    write_files(contents, private_path=output_path)
    _print_model_summary(model)
    status_counts = predictions["status"].value_counts()
    print_text(
        f"Wrote {format_count(len(predictions), 'row')} to {output_path}: "
        f"{', '.join(f'{count:,} {status}' for status, count in status_counts.items())}."
    )
    rejected_rows = predictions[predictions["status"] == "rejected"]
    for row_index, message in rejected_rows[["row", "message"]].to_numpy()[:MAX_LISTED_REJECTIONS]:
        print_text(f"  row {row_index} is rejected: {message}")
    if not hasattr(model, "predict_proba"):
        print_text(
            "This classifier gives no risks. To get them, set `recalibrate: true` in the suite."
        )
    if equation:
        print_text(f"Wrote its equation to {equation_path}, and for a spreadsheet to {terms_path}.")
    return rejected_rows.empty


def _print_model_summary(model: Predictor) -> None:
    print_text(f"{model.description_}.")
    for (step, setting), choices in model.choices_.groupby(["step", "setting"], sort=False):
        print_text(f"  {step}, {setting}: {format_list(choices['choice'], MAX_LISTED_CHOICES)}")
    for warning in model.warnings_:
        print_text(f"  warning: {warning}")

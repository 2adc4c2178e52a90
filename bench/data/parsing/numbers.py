"""Number parsing with either decimal mark, thousands separators, units and detection limits."""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.parsing.text import match_pattern, to_mask

_SPACE_CHARACTERS = " \xa0\u2009\u202f"
_FORMATTED_NUMBER_PATTERN = (
    rf"^'?(?P<limit>[<>≤≥]=?)?[{_SPACE_CHARACTERS}]*(?P<before>[$€£]?)(?P<sign>[-+−–]?)[$€£]?[{_SPACE_CHARACTERS}]?"
    rf"(?P<digits>\d{{1,3}}(?:[{_SPACE_CHARACTERS}'’]\d{{3}})+(?:[.,]\d+)?|[\d.,]*\d\.?)"
    rf"(?P<exponent>[eE][-+]?\d+)?[{_SPACE_CHARACTERS}]*(?P<unit>[\pL%°$€£][^\s]*)?$"
)
_FULL_WIDTH_REPLACEMENTS = list(zip("０１２３４５６７８９．，－", "0123456789.,-", strict=True))
_PLAIN_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_DECIMAL_POINT_PATTERN = r"^(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?$"
_DECIMAL_COMMA_PATTERN = r"^(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"
_MAX_AMBIGUOUS_NUMBER_LENGTH = 8


@dataclass(frozen=True)
class ParsedNumbers:
    """The numeric interpretations of each value, parsed independently. NaN if not a number."""

    point_values: np.ndarray
    """Each number with a decimal point, or its only valid interpretation."""
    comma_values: np.ndarray
    requires_point: np.ndarray
    requires_comma: np.ndarray
    is_censored: np.ndarray
    """A mask of the detection limits, such as <0.01."""
    units: np.ndarray | None = None
    """Each value's lowercase unit, or None if no value has a unit."""

    def __getitem__(self, value_mask: np.ndarray) -> ParsedNumbers:
        arrays = (getattr(self, field.name) for field in fields(self))
        return ParsedNumbers(*(None if array is None else array[value_mask] for array in arrays))  # type: ignore[arg-type]

    @property
    def is_ambiguous(self) -> np.ndarray:
        """A mask of the values that depend on the decimal mark, such as 1,234 and 1.234."""
        if self.point_values is self.comma_values:
            return np.zeros(len(self.point_values), dtype=bool)
        return np.abs(self.point_values - self.comma_values) > 0

    @property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that at least one value requires."""
        masks_by_mark = {".": self.requires_point, ",": self.requires_comma}
        return {mark for mark, requires_mark in masks_by_mark.items() if requires_mark.any()}

    @property
    def common_unit(self) -> str:
        """The unit that all numbers share, or "": "5 months" among ages in years is not 5."""
        units = set() if self.units is None else set(self.units[~np.isnan(self.point_values)])
        return units.pop() if len(units) == 1 else ""

    def to_floats(
        self, decimal_mark: str = ".", unit: str = "", allow_thousands: bool = True
    ) -> np.ndarray:
        """Return the numbers under `decimal_mark`, with NaN for a unit other than `unit`.

        Without `allow_thousands`, an ambiguous value that needs a thousands separator is also NaN.
        """
        values, alternative_values = (
            (self.point_values, self.comma_values)
            if decimal_mark == "."
            else (self.comma_values, self.point_values)
        )
        if not allow_thousands and values is not alternative_values:
            values = np.where(np.abs(values) > np.abs(alternative_values), np.nan, values)
        if self.units is not None:
            values = np.where((self.units == "") | (self.units == unit), values, np.nan)
        return values


def parse_numbers(values: pa.Array) -> ParsedNumbers:
    """Parse a string or numeric array under both decimal marks."""
    false_mask = np.zeros(len(values), dtype=bool)
    if not pa.types.is_string(values.type):
        numbers = np.asarray(values.cast(pa.float64(), safe=False))
        return ParsedNumbers(numbers, numbers, false_mask, false_mask, false_mask)
    if not pc.all(pc.string_is_ascii(values)).as_py():
        for full_width_character, ascii_character in (
            _FULL_WIDTH_REPLACEMENTS if match_pattern(values, "[０-９]").any() else ()
        ):
            values = pc.replace_substring(values, full_width_character, ascii_character)
    has_mark = to_mask(pc.match_substring(values, "."))
    uses_commas = (
        not has_mark.any() and (has_mark := to_mask(pc.match_substring(values, ","))).any()
    )
    text = pc.replace_substring(values, ",", ".") if uses_commas else values
    # Fast path: plain numbers, the common case, parse ten times faster than formatted ones.
    try:
        numbers = _cast_to_floats(~false_mask, text)
        is_plain = ~false_mask
    except pa.ArrowInvalid:
        numbers = _cast_to_floats(is_plain := match_pattern(text, _PLAIN_NUMBER_PATTERN), text)
    is_ambiguous = (
        has_mark & is_plain & (np.asarray(pc.binary_length(text)) <= _MAX_AMBIGUOUS_NUMBER_LENGTH)
    )
    alternative_numbers = numbers
    if is_ambiguous.any():
        is_ambiguous[is_ambiguous] = match_pattern(
            text.filter(is_ambiguous), _AMBIGUOUS_NUMBER_PATTERN
        )
    if is_ambiguous.any():
        alternative_numbers = np.where(is_ambiguous, np.rint(numbers * 1000), numbers)
    requires_mark = has_mark & is_plain & ~is_ambiguous
    plain_fields = (
        [alternative_numbers, numbers, false_mask, requires_mark]
        if uses_commas
        else [numbers, alternative_numbers, requires_mark, false_mask]
    )
    is_formatted = ~is_plain
    if is_formatted.any():
        is_formatted[is_formatted] = match_pattern(values.filter(is_formatted), r"^\PL*\d")
    if not is_formatted.any():
        return ParsedNumbers(*plain_fields, false_mask)  # type: ignore[call-arg]
    merged_fields = [field_array.copy() for field_array in (*plain_fields, false_mask)] + [
        np.full(len(values), "", dtype=object)
    ]
    for field_array, formatted_values in zip(
        merged_fields, _parse_formatted_numbers(values.filter(is_formatted)), strict=True
    ):
        field_array[is_formatted] = formatted_values
    return ParsedNumbers(*merged_fields)


def _parse_formatted_numbers(text: pa.Array) -> list[np.ndarray]:
    """Return the fields of `ParsedNumbers` for values with separators, units or comparators."""
    # 90+ is a top-coded age, whereas the dipstick results 1+ and 2+ are categorical levels.
    captures = pc.extract_regex(
        pc.replace_substring_regex(text, r"^(\d{2,})\+$", r">\1"), _FORMATTED_NUMBER_PATTERN
    )
    comparator, currency, sign, digits, exponent, unit = (
        pc.struct_field(captures, index).fill_null("") for index in range(6)
    )
    digits = pc.replace_substring_regex(digits, f"[{_SPACE_CHARACTERS}'’]", "")
    signs = np.where(match_pattern(sign, "[-−–]"), -1.0, 1.0)
    interpretations = []
    for pattern, thousands_separator in (
        (_DECIMAL_POINT_PATTERN, ","),
        (_DECIMAL_COMMA_PATTERN, "."),
    ):
        is_valid = to_mask(captures.is_valid()) & match_pattern(digits, pattern)
        if thousands_separator == ".":
            is_valid &= ~(
                to_mask(pc.match_substring(digits, ".")) & to_mask(pc.not_equal(exponent, ""))
            )
        plain_digits = pc.replace_substring(
            pc.replace_substring(digits, thousands_separator, ""), ",", "."
        )
        interpretations.append(
            signs
            * _cast_to_floats(is_valid, pc.binary_join_element_wise(plain_digits, exponent, ""))
        )
    is_valid_with_point, is_valid_with_comma = (
        np.isfinite(interpretation) for interpretation in interpretations
    )
    units = pc.utf8_lower(pc.binary_join_element_wise(currency, unit, ""))
    return [
        np.where(is_valid_with_point, interpretations[0], interpretations[1]),
        np.where(is_valid_with_comma, interpretations[1], interpretations[0]),
        is_valid_with_point & ~is_valid_with_comma,
        is_valid_with_comma & ~is_valid_with_point,
        (is_valid_with_point | is_valid_with_comma) & to_mask(pc.not_equal(comparator, "")),
        units.to_numpy(zero_copy_only=False),
    ]


def _cast_to_floats(is_valid: np.ndarray, text: pa.Array) -> np.ndarray:
    """Cast `text` to floats, with NaN for invalid or infinite values."""
    if is_valid.all():
        numbers = np.array(text.cast(pa.float64()))
    else:
        numbers = np.full(len(text), np.nan)
        numbers[is_valid] = np.asarray(text.filter(is_valid).cast(pa.float64()))
    numbers[np.isinf(numbers)] = np.nan
    return numbers

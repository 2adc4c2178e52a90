"""The stored form of an amount."""

import pytest

from bench.components.amounts import Amount


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        (Amount("rows", 800), "rows=800"),
        (Amount("ratio", 2), "ratio=2.0"),
        (Amount("balance", 0.00001), "balance=1e-05"),
    ],
)
def test_amount_text_round_trips(amount, text):
    assert str(amount) == text
    assert Amount.from_text(text) == amount


def test_amount_from_text_unknown_unit_raises():
    with pytest.raises(ValueError, match="'epochs=3' must start with"):
        Amount.from_text("epochs=3")


def test_oversample_adds_multiple_of_each_smaller_class():
    actual = Amount("oversample", 1.5).count_added_rows({"a": 50, "b": 45, "c": 4})
    assert actual == {"a": 0, "b": 68, "c": 6}

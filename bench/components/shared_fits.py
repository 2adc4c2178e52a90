"""Grouping of the hyperparameter candidates that can share one fit."""

from collections.abc import Sequence

from bench.components.classifier import Classifier


def group_shared_fits(candidates: Sequence[Classifier]) -> list[list[int]]:
    """Group the indices of `candidates` that differ only in `size_parameter`, largest first.

    The first candidate of a group is fitted, and the others call `cut_down` on its estimator.
    """
    groups: list[list[int]] = []
    groups_by_key: dict[str, list[int]] = {}
    for index, candidate in enumerate(candidates):
        if not candidate.size_parameter or candidate.get_size() is None:
            groups.append([index])
            continue
        other_settings = {
            name: value
            for name, value in candidate.get_settings().items()
            if name != candidate.size_parameter
        }
        group_key = repr(
            (
                type(candidate),
                {name: _build_comparison_key(value) for name, value in other_settings.items()},
            )
        )
        if group_key not in groups_by_key:
            groups.append(groups_by_key.setdefault(group_key, []))
        groups_by_key[group_key].append(index)
    for group in groups_by_key.values():
        group.sort(key=lambda index: -(candidates[index].get_size() or 0))
    return groups


def _build_comparison_key(value: object) -> object:
    """Represent primitives by value and other objects by `id`, since a `repr` may omit state."""
    if isinstance(value, dict):
        return {key: _build_comparison_key(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_build_comparison_key(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else ("id", id(value))

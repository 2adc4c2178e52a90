"""The base distribution: per class, Gaussian numeric columns and independent categorical ones."""

import numpy as np

from bench_plugins.augmenters._diffusion.flow import SlotMasks
from bench_plugins.augmenters._networks.encoding import SlotEncoding, SparseRows, round_up

MIN_VARIANCE = 1e-4


class BaseDistribution:
    """Class-specific means and level frequencies, with one pooled covariance."""

    def __init__(self, encoding: SlotEncoding, encoded: SparseRows, row_count: int) -> None:
        self.masks = _build_slot_masks(encoding)
        classes = encoded.slots[:, 0]
        class_count = len(encoding.class_codes)
        totals = np.zeros((class_count, encoding.width))
        np.add.at(totals, (classes[:, None], encoded.slots), 1)
        np.add.at(totals[:, encoding.value_slots], classes, encoded.values)
        totals *= row_count / len(classes)
        # One pseudo-row at the overall mean prevents a singleton class from reproducing its row.
        means = (totals + totals.sum(axis=0) / row_count) / (totals.diagonal()[:, None] + 1)
        self.frequencies = (means * self.masks.levels + np.eye(*means.shape)).astype(np.float32)
        """For each class: 1 in its class slot, and the relative frequency of each level."""
        self._means = means[:, encoding.value_slots]
        self._covariance_root = _compute_covariance_root(
            encoded.values - self._means[classes], row_count
        )

    def whiten_values(self, encoded: SparseRows) -> SparseRows:
        """Return `encoded` with numeric values of identity covariance within each class."""
        values = (encoded.values - self._means[encoded.slots[:, 0]]) @ np.linalg.inv(
            self._covariance_root
        )
        return SparseRows(encoded.slots, values.astype(np.float32))

    def restore_values(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Invert `whiten_values` for rows of the class codes `classes`."""
        return values @ self._covariance_root + self._means[classes]


def _build_slot_masks(encoding: SlotEncoding) -> SlotMasks:
    class_mask, choices = np.split(encoding.build_choice_mask(), [1], axis=1)
    column_count = choices.shape[1]
    choices = np.pad(choices, [(0, 0), (0, round_up(max(column_count, 1), 16) - column_count)])
    return SlotMasks(choices, choices.sum(axis=1), encoding.build_value_mask(), class_mask[:, 0])


def _compute_covariance_root(residuals: np.ndarray, row_count: int) -> np.ndarray:
    """Return the symmetric square root, which keeps whitened columns closest to the originals."""
    covariance = residuals.T @ residuals / len(residuals)
    # With about as many columns as rows, most correlations are sampling noise. With far fewer,
    # shrinkage would only distort columns that are nearly sums or ratios of others.
    shrinkage = (len(covariance) / (len(covariance) + row_count)) ** 3
    covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvectors * np.sqrt(eigenvalues.clip(MIN_VARIANCE)) @ eigenvectors.T

"""Imputation, encoding, recalibration and the fitted pipeline."""

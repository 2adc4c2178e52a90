"""Hypothesis tests, variance estimators and confidence intervals."""

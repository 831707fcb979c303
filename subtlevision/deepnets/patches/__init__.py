"""Estimators that learn from image labels which places carry the evidence."""

from .estimators import PatchClassifier, PatchRegressor

__all__ = ["PatchClassifier", "PatchRegressor"]

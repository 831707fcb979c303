"""Estimators for a quantity, such as temperature, seen by a fixed camera."""

from .alignment import FrameAligner
from .calendar import CalendarRegressor
from .local import LocalRegression
from .scaling import RangeScaler
from .scenes import PerCamera
from .thermometer import Thermometer
from .transient import TransientAttributes

__all__ = [
    "CalendarRegressor",
    "FrameAligner",
    "LocalRegression",
    "PerCamera",
    "RangeScaler",
    "Thermometer",
    "TransientAttributes",
]

"""Named methods, splits, scores and reports: the engine under every table."""

from .comparison import Comparison
from .engine import compare
from .methods import METHODS, make_method
from .splits import Split
from .trained import TrainedModel

__all__ = ["METHODS", "Comparison", "Split", "TrainedModel", "compare", "make_method"]

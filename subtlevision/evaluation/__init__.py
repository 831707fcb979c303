"""From data to a split, to fits, to a result."""

from .result import Result
from .splits import Split

__all__ = ["Result", "Split"]

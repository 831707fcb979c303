"""The work of each command, under the command's name."""

from .fitting import compare, train
from .upkeep import cache, report
from .using import encode, predict

__all__ = ["cache", "compare", "encode", "predict", "report", "train"]

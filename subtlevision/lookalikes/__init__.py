"""Images that must stay on one side of a split, and true copies."""

from .copies import is_repeat
from .search import LookAlikes, find_look_alikes

__all__ = ["LookAlikes", "find_look_alikes", "is_repeat"]

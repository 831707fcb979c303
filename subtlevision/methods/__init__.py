"""The named methods: one registry, their recipes and costs, and the model that `train` saves."""

from . import recipes
from .building import Candidate, Setup, make_method
from .method import Cost, Method, Request, Role
from .registry import METHODS, all_methods, default_methods, find_method, register
from .trained import TrainedModel

__all__ = [
    "METHODS",
    "Candidate",
    "Cost",
    "Method",
    "Request",
    "Role",
    "Setup",
    "TrainedModel",
    "all_methods",
    "default_methods",
    "find_method",
    "make_method",
    "register",
]

for _method in recipes.BUILT_IN:
    register(_method)

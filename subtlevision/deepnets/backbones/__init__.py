"""Pretrained networks: finding them by name, cutting them at a layer, and running them frozen."""

from .architectures import EMBEDDING, is_backbone
from .backbone import Backbone
from .frozen import FrozenPass
from .loading import WeightsUnavailableError, load_backbone

__all__ = [
    "EMBEDDING",
    "Backbone",
    "FrozenPass",
    "WeightsUnavailableError",
    "is_backbone",
    "load_backbone",
]

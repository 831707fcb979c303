"""Tell apart images that differ only subtly, through one scikit-learn API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .comparison import Comparison, compare
    from .datasets import Dataset
    from .images import Frame, ImageError, load_image
    from .linear import LinearNuSVR, LinearSVM
    from .methods import make_method
    from .methods.explanation import explain
    from .persistence import load, save
    from .store import FeatureStore
    from .training import train

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Dataset",
    "FeatureStore",
    "Frame",
    "ImageError",
    "LinearNuSVR",
    "LinearSVM",
    "compare",
    "explain",
    "load",
    "load_image",
    "make_method",
    "save",
    "train",
]

# Names are imported on first use, so that `--help` waits for neither scikit-learn nor numba.
_HOMES = {
    "images": ("Frame", "ImageError", "load_image"),
    "store": ("FeatureStore",),
    "linear": ("LinearNuSVR", "LinearSVM"),
    "datasets": ("Dataset",),
    "methods": ("make_method",),
    "methods.explanation": ("explain",),
    "comparison": ("Comparison", "compare"),
    "training": ("train",),
    "persistence": ("load", "save"),
}
_SUBPACKAGES = ("datasets", "deepnets", "encodings", "evaluation", "methods", "temperature")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{home}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

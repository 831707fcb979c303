"""Networks as estimators. Only this subpackage imports torch."""

from importlib.util import find_spec

if not (find_spec("torch") and find_spec("timm")):
    raise ImportError("The networks need the deep extra: pip install '.[deep]' in the checkout.")

from .attributes import AttributeBaseline, ConceptSharingNetwork
from .backbones import WeightsUnavailableError, is_backbone
from .classifiers import FineTunedClassifier, SiameseNet
from .features import ConvDescriptors, DeepFeatures
from .patches import PatchClassifier, PatchRegressor
from .sosnet import SoSNetClassifier, SoSNetRegressor
from .training.losses import contrastive_loss, ranking_loss
from .training.trainer import DivergenceError

__all__ = [
    "AttributeBaseline",
    "ConceptSharingNetwork",
    "ConvDescriptors",
    "DeepFeatures",
    "DivergenceError",
    "FineTunedClassifier",
    "PatchClassifier",
    "PatchRegressor",
    "SiameseNet",
    "SoSNetClassifier",
    "SoSNetRegressor",
    "WeightsUnavailableError",
    "contrastive_loss",
    "is_backbone",
    "ranking_loss",
]

"""Opening a model file for a command."""

from ..methods import TrainedModel
from ..methods.parts import facts_of, parts_with
from ..persistence import load
from .console import say


def open_model(path: str, cache: str | None, device: str | None) -> TrainedModel:
    """The model in a file, set to use this store and any device that was asked for."""
    model = load(path)
    if not isinstance(model, TrainedModel):
        model = TrainedModel(model)
    for part in parts_with(model.estimator, "store"):
        part.store = cache
    for part in parts_with(model.estimator, "device") if device else []:
        part.device = device
    if "random" in facts_of(model.estimator, "weights"):
        say("warning: this model's network was given random weights, not pretrained ones.")
    return model

"""The sources of evidence that a fit weighs: the whole image, and the patches of some views."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._utils.arrays import unit_rows
from ..device import Runtime, as_array
from ..training.folds import NO_FOLD
from .attention import AttentionHeads, train_heads
from .extraction import Patches
from .goals import Goal
from .novelty import fill_bags, fit_whitening
from .views import PlainView


def summaries(images: Sequence[Patches]) -> np.ndarray:
    """A row of unit length for each image."""
    return unit_rows(np.stack([image.summary for image in images]))


class Local(NamedTuple):
    """Attention heads on unusual patches. They read one view at a time."""

    whitening: np.ndarray
    heads: dict[str, np.ndarray]

    def scores(self, images: Sequence[Patches], runtime: Runtime) -> np.ndarray:
        """(images, outputs), by the heads of every fold together."""
        bags = fill_bags([image.features for image in images], self.whitening, runtime)
        return self.restored(runtime).scores(bags.features).mean(axis=1)

    def evidence(self, image: Patches, output: int, runtime: Runtime) -> np.ndarray:
        """A map of the heads' attention, times how strongly each patch speaks for an output."""
        bags = fill_bags([image.features], self.whitening, runtime)
        attention, scores = self.restored(runtime).attend(bags.features)
        is_regression = scores.shape[-1] == 1
        support = scores if is_regression else scores.softmax(-1)
        values = as_array((attention * support).mean(0)[0, :, output])
        cells = image.cells[bags.kept[0]]
        return np.bincount(cells, values, minlength=np.prod(image.grid)).reshape(image.grid)

    def restored(self, runtime: Runtime) -> AttentionHeads:
        return AttentionHeads(runtime).restore(self.heads).to(runtime.device)


class Source(TypedDict):
    """A `Local` with its part in the sum, as the store and model files hold it."""

    views: list[PlainView]
    whitening: np.ndarray
    heads: dict[str, np.ndarray]
    weight: float
    share: float


def local_of(source: Source) -> Local:
    return Local(source["whitening"], source["heads"])


def fit_local(
    views: Sequence[Sequence[Patches]], goal: Goal, epochs: int | None, runtime: Runtime, seed: int
) -> tuple[Local, np.ndarray]:
    """Heads for all these views of the images, and each image's held-out scores."""
    features = [[image.features for image in view] for view in views]
    whitening = fit_whitening([patches for view in features for patches in view])
    bags = _training_bags(features, goal.folds, whitening, runtime)
    heads = train_heads(
        bags,
        goal.objective,
        goal.folds,
        outputs=goal.outputs,
        epochs=epochs,
        runtime=runtime,
        seed=seed,
    )
    local = Local(whitening, heads)
    by_fold = np.mean([local.restored(runtime).scores(view) for view in bags], axis=0)
    return local, by_fold[np.arange(len(by_fold)), goal.folds]


def _training_bags(
    views: list[list[np.ndarray]], folds: np.ndarray, whitening: np.ndarray, runtime: Runtime
) -> np.ndarray:
    """(views, images, patches, channels + 1), with each fold's novelty measured by the others.

    Under a whitening that has seen them, images look more ordinary than any new one will.
    """
    bags: list[Any] = [None] * len(folds)
    for fold in np.unique(folds):
        own = np.flatnonzero(folds == fold)
        others = [view[row] for view in views for row in np.flatnonzero(folds != fold)]
        unseen = fit_whitening(others) if others and fold != NO_FOLD else whitening
        filled = [fill_bags([view[row] for row in own], unseen, runtime).features for view in views]
        for row, bag in zip(own, np.stack(filled, axis=1)):
            bags[row] = bag
    return np.stack(bags, axis=1)

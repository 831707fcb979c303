"""What the patch classifier and regressor share: the search over views, the scores, the maps."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._utils.validation import as_seed, check_count, check_positive
from ...base import Explainable, parameters
from ...calibration import FOLD_COUNT
from ...images import Frame
from ...store import StoreLike, as_store, make_key, settings_of
from ..base import BackboneEncoder, appearance_order
from ..device import as_array, choose_runtime
from ..training.folds import fold_numbers
from ..training.workers import join_workers
from .extraction import Patches, PatchPass
from .goals import Goal
from .layers import patch_layers
from .search import Found, search
from .sources import Local, fit_local, local_of, summaries
from .views import BASE_SIZE, PlainView, View, plan_views

_CHUNK = 256  # images whose patches are held at a time in prediction
# A key holds what these come to: the weights, the runtime and the seed.
_RESOLVED = ("backbone", "weights", "device", "precision", "random_state", "layers")


@parameters
class PatchNetwork(Explainable, BackboneEncoder):
    """A linear model of the whole image, and attention heads on its unusual patches.

    Parameters
    ----------
    size : int or None
        Images keep their shape, and are brought to the area of a square of this side. Over 336
        they are cut into tiles. None starts at 224, and adds finer views if held-out training
        images gain by them.
    layers : sequence of str or None
        The layers that describe a patch, from the lowest up. None takes a transformer's
        half-way, three-quarter and last blocks, or another network's last three stages.
    budget : float
        How many tokens, of 14 x 14 pixels, the search for a size may put through the backbone
        for all the training images together. The first view is always taken.
    epochs : int or None
        Passes of the heads over the training images. None takes about 400 steps.
    random_state : int, RandomState or None
        Seeds the folds and the heads.
    """

    backbone: Any = "dinov2-small"
    size: int | None = None
    store: StoreLike = None
    layers: Sequence[str] | None = None
    budget: float = 1e6
    epochs: int | None = None
    weights: str | os.PathLike | None = None
    device: str = "auto"
    precision: str = "auto"
    random_state: Any = 0

    def _fit(self, frames: list[Frame], targets: np.ndarray, kind: type[Goal]) -> np.ndarray:
        """Fit and weigh the sources. Return each image's held-out scores, or NaN."""
        self._prepare_backbone()
        runtime = choose_runtime(self.device, self.precision)
        seed = join_workers(runtime).agree(as_seed(self.random_state))
        order, appearances = appearance_order(frames, targets)
        frames = [frames[row] for row in order]
        targets = targets[order]
        goal = kind(targets, fold_numbers(frames, targets, FOLD_COUNT, self.store, seed))
        resolved = [self.backbone_.key(layer) for layer in self.layers_], runtime.name, seed
        key = make_key(settings_of(self, _RESOLVED), resolved, appearances, targets, goal.folds)
        store = as_store(self.store)
        found = join_workers(runtime).agree(store.get(key))
        if found is None:
            found = self._search(frames, goal, seed)
            store.put(key, found)
        self.coef_, self.intercept_, self.sources_, held_out = found
        self.local_share_ = float(sum(source["share"] for source in self.sources_))
        self.size_ = max(View(*view).size for view in self._used_views())
        return held_out[np.argsort(order)]

    def _prepare_backbone(self) -> None:
        check_positive("budget", self.budget)
        if self.epochs is not None:
            check_count("epochs", self.epochs)
        if self.size is not None:
            check_count("size", self.size, minimum=8)
        backbone = self._load_backbone(BASE_SIZE, any_shape=True)
        self.layers_ = patch_layers(backbone, self.layers)
        self.backbone_ = backbone.upto(self.layers_[-1])
        self.first_view_ = View(self.size or BASE_SIZE).plain

    def _search(self, frames: list[Frame], goal: Goal, seed: int) -> Found:
        runtime = choose_runtime(self.device, self.precision)
        first_view = View(*self.first_view_)
        workers = join_workers(runtime)

        def read(view: View) -> list[Patches]:
            frozen = self._pass(view)
            workers.fill(frozen.store, frozen.patches, frames)
            return frozen.patches(frames)

        first = read(first_view)

        def fit(views: list[View]) -> tuple[Local, np.ndarray]:
            patches = [first if view == first_view else read(view) for view in views]
            return fit_local(patches, goal, self.epochs, runtime, seed)

        plan = plan_views(frames, self.budget) if self.size is None else [[first_view]]
        return search(first, plan, fit, goal)

    def _used_views(self) -> set[PlainView]:
        return {self.first_view_, *(view for source in self.sources_ for view in source["views"])}

    def _pass(self, view: PlainView) -> PatchPass:
        store = as_store(self.store)
        return PatchPass(
            self.backbone_, self.layers_, View(*view), store, self.device, self.precision
        )

    def _fitted_frames(self, X: Any) -> list[Frame]:
        check_is_fitted(self, "sources_")
        return self._frames(X)

    def _scores(self, X: Any) -> np.ndarray:
        """(images, outputs): the weighted sum of the sources."""
        frames = self._fitted_frames(X)
        return self._in_chunks(self._chunk_scores, frames, np.empty)

    def _in_chunks(self, compute: Any, frames: list[Frame], allocate: Any) -> np.ndarray:
        return as_store(None).rows(None, frames, compute, "Predicting", 1, _CHUNK, allocate)

    def _chunk_scores(self, frames: Sequence[Frame]) -> np.ndarray:
        runtime = choose_runtime(self.device, self.precision)
        patches = {view: self._pass(view).patches(frames) for view in self._used_views()}
        scores = summaries(patches[self.first_view_]).astype(float) @ self.coef_.T + self.intercept_
        for source in self.sources_:
            local = local_of(source)
            with runtime.exclusive():
                by_view = [local.scores(patches[view], runtime) for view in source["views"]]
            scores += source["weight"] * np.mean(by_view, axis=0)
        return scores

    def _evidence(self, frame: Frame, output: int) -> np.ndarray:
        """Each source's maps by its share, on the finest of their grids."""
        maps = [(1 - self.local_share_) * self._whole_image_evidence(frame, output)]
        for source in self.sources_:
            for frozen in map(self._pass, source["views"]):
                (patches,) = frozen.patches([frame])
                evidence = local_of(source).evidence(patches, output, frozen.runtime)
                maps.append(source["share"] / len(source["views"]) * evidence)
        rows, columns = max((each.shape for each in maps), key=np.prod)
        stretch = partial(cv2.resize, dsize=(columns, rows), interpolation=cv2.INTER_LINEAR)
        return np.sum([stretch(each.astype(np.float32)) for each in maps], axis=0)

    def _whole_image_evidence(self, frame: Frame, output: int) -> np.ndarray:
        """The linear model's class activation map, with sizes that add up to 1."""
        cells = as_array(self._pass(self.first_view_).maps(frame).layers[-1])
        activations = cells @ self.coef_[output, -cells.shape[2] :]
        activations -= activations.mean()
        return activations / (np.abs(activations).sum() or 1)

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Describe each whole image, as the linear model sees it.

        Returns
        -------
        ndarray of shape (n_samples, n_features), float32
            The last layer's class token, if it has one, and its mean, together at unit length.
        """
        return self._encode(self._fitted_frames(X), allocate)

    def _encode(self, frames: list[Frame], allocate: Any) -> np.ndarray:
        first = self._pass(self.first_view_)
        return self._in_chunks(lambda chunk: summaries(first.patches(chunk)), frames, allocate)

    def _seen_size(self) -> str:
        tiles = ", in tiles" if View(self.size_).is_tiled else ""
        return f"own shape at the area of {self.size_} x {self.size_}{tiles}"

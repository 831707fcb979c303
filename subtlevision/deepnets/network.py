"""What the trained networks share: a backbone, frozen up to some layer, under a head."""

import os
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from .._utils.validation import as_seed, check_choice, check_count, check_positive
from ..base import parameters
from ..images import Frame
from ..store import StoreLike, as_store, make_key, settings_of
from .backbones import EMBEDDING, Backbone, FrozenPass
from .base import BackboneEncoder, appearance_order
from .device import Runtime, as_array, choose_runtime
from .training.heads import Head
from .training.inputs import StoredViews, TrainingViews
from .training.model import Inputs, Model
from .training.objectives import Objective
from .training.run import TrainingRun
from .training.trainer import Reader, Trainer
from .training.workers import join_workers

AUTO = "auto"
_CHUNK = 32  # images whose activations are held at a time in prediction
# A key holds what these come to: the weights, the runtime, the seed, the layers, the labels.
_RESOLVED = ("backbone", "weights", "device", "precision", "random_state", "layer", "attributes")


@parameters
class Network(BackboneEncoder):
    """The parameters of every trained network. The defaults are the `quick` profile.

    A subclass makes its head in `_make_head`, and its `fit` hands an `Objective` to `_train`.

    Parameters
    ----------
    freeze_below : str or None
        The last frozen layer, whose activations are computed once and stored. None trains
        everything. "auto" freezes the whole backbone, or the stages under `layer`.
    epochs : int
        Passes over the training images.
    store : FeatureStore, path or None
        Keeps activations, results, and checkpoints from which a killed fit resumes.
    layer : str or None
        What `transform` gives: a layer of the backbone, or with None the head's features.
    top_layer : str
        The layer of the backbone that the head reads. "auto" takes the paper's.
    batch_size : int
        Images in a step, or pairs where a network trains on pairs.
    optimizer : {"adam", "sgd"}
        "sgd" has a momentum of 0.9.
    learning_rate : float
        The head's rate in the first epoch.
    final_rate : float
        The head's rate in the last epoch.
    schedule : {"log", "step"}
        "log" spaces the rates evenly in their logarithm, and "step" drops half way.
    backbone_rate : float
        The backbone's rate, as a factor of the head's.
    weight_decay : float
        Decoupled under Adam.
    standardise : bool
        Whether the head's inputs are centred and scaled, by training images.
    augment : {"flip", "crop"} or None
        "crop" takes random crops out of 8/7 the size, and flips them too.
    random_state : int, RandomState or None
        Seeds the head, the batches and the pairs.
    """

    backbone: Any = "vgg16"
    freeze_below: str | None = AUTO
    epochs: int = 20
    store: StoreLike = None
    layer: str | None = None
    top_layer: str = AUTO
    batch_size: int = 16
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    final_rate: float = 1e-4
    schedule: str = "log"
    backbone_rate: float = 0.01
    weight_decay: float = 5e-4
    standardise: bool = True
    augment: str | None = None
    size: int = 224
    weights: str | os.PathLike | None = None
    device: str = AUTO
    precision: str = AUTO
    random_state: Any = 0

    _head_layer: ClassVar[str | None] = None  # the name of the head's own features

    def _make_head(self) -> Head:
        raise NotImplementedError

    def _train(
        self,
        frames: list[Frame],
        objective: Objective,
        tops: Sequence[str] = (),
        may_mirror: bool = True,
        may_read_frozen: bool = False,
    ) -> TrainingRun:
        """Fit the head and the layers that are not frozen.

        `top_layer="auto"` takes the first of `tops` that the backbone has. Unless
        `may_read_frozen`, a `layer` that this would leave untrained is refused.
        """
        self._check_parameters()
        backbone = self._load_backbone(self.size)
        self.top_ = self._choose_top(backbone, tops)
        self.frozen_ = self._choose_frozen(backbone)
        self._check_layers(backbone, may_read_frozen)
        self.backbone_ = backbone.upto(self.top_)

        order, appearances = appearance_order(frames, objective.targets)
        frames = [frames[row] for row in order]
        objective = objective.take(order)
        context = self._make_head().context(frames)
        augment = self.augment if may_mirror else None
        trainer = self._trainer(appearances, astuple(objective), context, augment)
        run = TrainingRun(
            frames,
            objective,
            trainer,
            make_reader=partial(self._reader, frames, context, augment, trainer.seed),
            make_model=partial(self._model, self.backbone_, trainer.runtime),
            make_optimizer=self._optimizer,
            standardise=self.standardise,
        )
        trained = run.on_all()
        self.history_ = trained.history
        self.head_ = trained.under("head")
        self.backbone_ = self.backbone_.upto(self.top_, trained.under("trunk"))
        return run

    def _check_parameters(self) -> None:
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_positive("learning_rate", self.learning_rate)
        check_positive("final_rate", self.final_rate)
        check_positive("backbone_rate", self.backbone_rate)
        check_choice("optimizer", self.optimizer, ("adam", "sgd"))
        check_choice("schedule", self.schedule, ("log", "step"))
        check_choice("augment", self.augment, (None, "flip", "crop"))

    @property
    def _backbone_layer(self) -> str | None:
        """`layer`, unless it means the head's own features."""
        return None if self.layer == self._head_layer else self.layer

    def _choose_top(self, backbone: Backbone, tops: Sequence[str]) -> str:
        if self.top_layer != AUTO:
            return self.top_layer
        return next((name for name in tops if name in backbone.layers), EMBEDDING)

    def _choose_frozen(self, backbone: Backbone) -> str | None:
        if self.freeze_below != AUTO:
            return self.freeze_below
        if self._backbone_layer is None:
            return self.top_
        stages = [name for name in backbone.layers if "_" not in name]
        lower = [name for name in stages if backbone.lies_under(name, self._backbone_layer)]
        return lower[-1] if lower else None

    def _check_layers(self, backbone: Backbone, may_read_frozen: bool) -> None:
        if self.frozen_ != self.top_:
            backbone.weight_names(self.frozen_, self.top_)  # Fails unless one lies under the other.
        if self.augment == "crop" and self.frozen_ is not None:
            raise ValueError('augment="crop" needs freeze_below=None: stored layers see one view.')
        layer = self._backbone_layer
        if layer is None:
            return
        if backbone.lies_under(self.top_, layer):
            raise ValueError(f"layer={layer!r} lies above top_layer={self.top_!r}.")
        is_trained = self.frozen_ is None or backbone.lies_under(self.frozen_, layer)
        if not (is_trained or may_read_frozen):
            raise ValueError(
                f"layer={layer!r} would not be trained, since {self.frozen_!r} is frozen: lower "
                "freeze_below, or use DeepFeatures."
            )

    def _trainer(self, *data: Any) -> Trainer:
        """`data` is all that a fit depends on, besides the parameters."""
        runtime = choose_runtime(self.device, self.precision)
        seed = join_workers(runtime).agree(as_seed(self.random_state))
        resolved = self.backbone_.key(self.top_), self.frozen_, runtime.name, seed
        key = make_key(settings_of(self, ignore=_RESOLVED), resolved, data)
        return Trainer(runtime, self._rates(), self.batch_size, seed, as_store(self.store), key)

    def _reader(
        self, frames: list[Frame], context: list[np.ndarray], augment: str | None, seed: int
    ) -> Reader:
        views: TrainingViews | StoredViews
        if self.frozen_ is None:
            views = TrainingViews(frames, self.size, augment, seed)
        else:
            views = StoredViews(frames, self._frozen_pass(self.frozen_), mirrors=bool(augment))

        def read(indices: np.ndarray, epoch: int) -> Inputs:
            return Inputs(views.batch(indices, epoch), [values[indices] for values in context])

        return read

    def _model(self, pretrained: Backbone, runtime: Runtime) -> Model:
        return Model(pretrained, self.frozen_, self.top_, self._make_head(), runtime)

    def _optimizer(self, model: Model) -> torch.optim.Optimizer:
        groups = [{"params": list(model.trunk.parameters()), "factor": self.backbone_rate}]
        groups += model.head.parameter_groups()
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, weight_decay=self.weight_decay, fused=True)
        return torch.optim.AdamW(groups, weight_decay=self.weight_decay, fused=True)

    def _rates(self) -> np.ndarray:
        last = min(self.final_rate, self.learning_rate)
        if self.schedule == "step":
            return np.where(np.arange(self.epochs) < self.epochs / 2, self.learning_rate, last)
        return np.geomspace(self.learning_rate, last, self.epochs)

    def _frozen_pass(self, layer: str) -> FrozenPass:
        """A layer of the fitted backbone, starting from the frozen part's stored activations."""
        is_above = self.frozen_ is not None and self.backbone_.lies_under(self.frozen_, layer)
        start = self.frozen_ if is_above else None
        store = as_store(self.store)
        is_trained = self.frozen_ is None or is_above
        return FrozenPass(
            self.backbone_, layer, store, self.device, self.precision, start, is_trained
        )

    def _fitted_frames(self, X: Any) -> list[Frame]:
        check_is_fitted(self, "head_")
        return self._frames(X)

    def _run_head(
        self, frames: list[Frame], output: Callable[..., Tensor], allocate: Any = np.empty
    ) -> np.ndarray:
        """`output(head, features, *context)` for each image. Heads run in float32."""
        frozen = self._frozen_pass(self.top_)
        runtime = frozen.runtime
        head = self._make_head().restore(self.head_)

        def compute(batch: Sequence[Frame]) -> np.ndarray:
            context = map(runtime.tensor, head.context(batch))
            features = frozen.backbone.as_map(runtime.tensor(frozen.activations(batch)))
            with torch.no_grad():
                return as_array(output(head, features, *context))

        # Only the activations are stored: a head costs less than reading its output would.
        with runtime.exclusive():
            head.to(runtime.device)
            return frozen.store.rows(
                None, frames, compute, "Predicting", runtime.readers, _CHUNK, allocate
            )

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Describe each image by the activations of `layer`.

        Returns
        -------
        ndarray of shape (n_samples, n_features), float32
        """
        return self._encode(self._fitted_frames(X), allocate)

    def _encode(self, frames: list[Frame], allocate: Any = np.empty) -> np.ndarray:
        if self._backbone_layer is not None:
            return self._frozen_pass(self._backbone_layer).features(frames, allocate=allocate)
        return self._run_head(frames, head_features, allocate)


def head_features(head: Any, *inputs: Tensor) -> Tensor:
    return head.features(*inputs).flatten(1)


def head_values(head: Any, *inputs: Tensor) -> Tensor:
    return head(*inputs).values

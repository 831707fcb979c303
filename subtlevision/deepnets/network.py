"""What the trained networks share: a backbone, frozen up to some layer, under a head."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._utils.parallel import map_each
from .._utils.partitions import number_groups
from .._utils.validation import as_seed, check_choice, check_count, check_positive
from ..base import ImageEstimator, parameters
from ..images import Frame, appearance_key, as_frames
from ..store import StoreLike, as_store, make_key
from .activations import Tap, normalise
from .architectures import EMBEDDING
from .backbones import Backbone, load_backbone
from .heads import Head
from .inputs import TrainingViews
from .runtime import Runtime, as_array, choose_runtime
from .trainer import Examples, Trainer, agreed, join_workers

AUTO = "auto"
_CHUNK = 32  # images whose activations are held at a time in prediction
_NO_PART_OF_A_FIT = {"backbone", "weights", "store", "device", "precision", "random_state", "layer"}


@parameters
class Network(TransformerMixin, ImageEstimator):
    """The parameters of every trained network. The defaults are the `quick` profile.

    Parameters
    ----------
    backbone, weights, size, device, precision : as for `DeepFeatures`
    freeze_below : the last frozen layer, whose activations are computed once and stored. None
        trains everything. "auto" freezes the whole backbone, or the stages under `layer`.
    epochs, batch_size : a batch counts pairs where a network trains on pairs
    store : FeatureStore, path or None; it also holds checkpoints, from which a killed fit resumes
    layer : what `transform` gives: a backbone layer, or by default the head's features
    top_layer : the backbone layer that the head reads
    optimizer : "adam", or "sgd" with a momentum of 0.9
    learning_rate, final_rate : the head's first and last rates
    schedule : "log" spaces the rates evenly in their logarithm; "step" drops half way
    backbone_rate : the backbone's rate as a factor of the head's
    weight_decay : decoupled under Adam
    standardise : whether the head's inputs are centred and scaled, by training images
    augment : None, "flip", or "crop" for random crops out of 8/7 the size, and flips
    random_state : seeds the head, the batches and the pairs

    Attributes
    ----------
    history_ : each epoch's mean loss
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

    _usual_tops: ClassVar[tuple[str, ...]] = (EMBEDDING,)
    _head_layer: ClassVar[str | None] = None  # the name of the head's own features

    def _make_head(self) -> Head:
        raise NotImplementedError

    def _losses(self, outputs: Any, rows: np.ndarray, data: dict[str, np.ndarray]) -> Tensor:
        """One loss for each row. The head's outputs are for `rows.T.ravel()`."""
        raise NotImplementedError

    def _draw(self, data: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(data["targets"]))[:, None]

    def _top_candidates(self) -> tuple[str, ...]:
        return self._usual_tops

    def _augmentation(self) -> str | None:
        return self.augment

    def _hints(self, frames: Sequence[Frame]) -> np.ndarray | None:
        """What the head takes beside the image, one row for each frame."""
        return None

    def _fit(self, frames: list[Frame], *columns: Any, **data: Any) -> Self:
        """Train on `targets` and other arrays with a row for each frame; `columns` name theirs."""
        self._check()
        runtime, store = choose_runtime(self.device, self.precision), as_store(self.store)
        join_workers(runtime)
        backbone, seed = (
            load_backbone(self.backbone, self.weights, self.size),
            agreed(as_seed(self.random_state)),
        )
        self.top_, self.frozen_ = self._layers(backbone)
        if (hints := self._hints(frames)) is not None:
            data["hints"] = hints
        frames, data, looks = _in_own_order(frames, data)
        self.backbone_ = backbone = backbone.upto(self.top_)
        settings = {n: v for n, v in self.get_params(False).items() if n not in _NO_PART_OF_A_FIT}
        structure = type(self).__name__, self.top_, self.frozen_, runtime.name, seed, *columns
        key = make_key(backbone.key(self.top_), structure, repr(settings), looks, data)
        state = agreed(store.get(key))
        if state is None or "optimizer" in state:
            state = self._train(
                frames, data, partial(Trainer, runtime, seed=seed, store=store, key=key), seed
            )
        self.history_ = list(state["history"])
        self.head_ = _under("head.", state["weights"])
        self.backbone_ = backbone.upto(self.top_, _under("trunk.", state["weights"]))
        return self

    def _check(self) -> None:
        for name in ("epochs", "batch_size"):
            check_count(name, getattr(self, name))
        for name in ("learning_rate", "final_rate", "backbone_rate"):
            check_positive(name, getattr(self, name))
        check_choice("optimizer", self.optimizer, ("adam", "sgd"))
        check_choice("schedule", self.schedule, ("log", "step"))
        check_choice("augment", self.augment, (None, "flip", "crop"))

    def _reads_backbone(self) -> bool:
        return self.layer not in (None, self._head_layer)

    def _layers(self, backbone: Backbone) -> tuple[str, str | None]:
        """The layer under the head, and the last frozen one."""
        top, frozen = self.top_layer, self.freeze_below
        if top == AUTO:
            top = next(
                name for name in (*self._top_candidates(), EMBEDDING) if name in backbone.layers
            )
        read = set(backbone.weight_names(None, str(self.layer))) if self._reads_backbone() else None
        if frozen == AUTO:
            stages = [name for name in backbone.layers if "_" not in name]
            lower = [it for it in stages if read and set(backbone.weight_names(None, it)) < read]
            frozen = top if read is None else next(reversed(lower), None)
        if frozen != top:
            backbone.weight_names(frozen, top)  # Fails unless the one lies under the other.
        if read is not None:
            if not read <= set(backbone.weight_names(None, top)):
                raise ValueError(f"layer={self.layer!r} lies above top_layer={top!r}.")
            if frozen is not None and read <= set(backbone.weight_names(None, frozen)):
                self._on_frozen_layer(frozen)
        if self.augment == "crop" and frozen is not None:
            raise ValueError('augment="crop" needs freeze_below=None: stored layers see one view.')
        return top, frozen

    def _on_frozen_layer(self, frozen: str) -> None:
        raise ValueError(
            f"layer={self.layer!r} would not be trained, since {frozen!r} is frozen: lower "
            "freeze_below, or use DeepFeatures."
        )

    def _tap(self, layer: str) -> Tap:
        """A layer of the fitted backbone, starting from the frozen part's stored activations."""
        names = partial(self.backbone_.weight_names, None)
        is_above = self.frozen_ is not None and set(names(self.frozen_)) < set(names(layer))
        via = self.frozen_ if is_above else None
        return Tap(self.backbone_, layer, as_store(self.store), self.device, self.precision, via)

    def _train(
        self, frames: list[Frame], data: dict[str, np.ndarray], trainer: Any, seed: int
    ) -> Any:
        runtime, backbone = choose_runtime(self.device, self.precision), self.backbone_
        read = self._reader(frames, seed)
        trunk: nn.Module = nn.Identity()
        if self.frozen_ != self.top_:
            trunk = backbone.section(self.frozen_, self.top_, trainable=True)
        model = _Model(runtime.place(trunk), self._make_head(), backbone, runtime)
        sample = np.linspace(0, len(frames) - 1, min(len(frames), 256)).astype(int)
        with torch.no_grad():
            batches = np.array_split(
                sample if self.standardise else sample[:1], -(-len(sample) // 16)
            )
            seen = (model.features(read(batch, 0)) for batch in batches if len(batch))
            model.head.start(seen, self.standardise, data, torch.Generator().manual_seed(seed))
        model.head.to(runtime.device)

        def losses(shared: nn.Module, inputs: np.ndarray, rows: np.ndarray) -> Tensor:
            hints = data["hints"][rows.T.ravel()] if "hints" in data else None
            return self._losses(shared(inputs, hints), rows, data)

        examples = Examples(
            partial(self._draw, data), lambda rows, epoch: read(rows.T.ravel(), epoch), losses
        )
        return trainer(self._optimizer(model), self._rates(), self.batch_size).fit(model, examples)

    def _reader(self, frames: list[Frame], seed: int) -> Callable[[np.ndarray, int], np.ndarray]:
        """Images' indices and the epoch, to pixels or to stored activations."""
        if self.frozen_ is None:
            return TrainingViews(frames, self.size, self._augmentation(), seed).batch
        mirrors = (False, True) if self._augmentation() else (False,)
        stored = [self._tap(self.frozen_).activations(frames, mirror) for mirror in mirrors]
        return lambda indices, epoch: np.stack(
            [stored[(i + epoch) % len(stored)][i] for i in indices]
        )

    def _optimizer(self, model: "_Model") -> torch.optim.Optimizer:
        groups = [{"params": list(model.trunk.parameters()), "factor": self.backbone_rate}]
        groups += model.head.parameter_groups()
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, weight_decay=self.weight_decay, fused=True)
        return torch.optim.AdamW(groups, weight_decay=self.weight_decay, fused=True)

    def _rates(self) -> np.ndarray:
        first, last = self.learning_rate, min(self.final_rate, self.learning_rate)
        if self.schedule == "step":
            return np.where(np.arange(self.epochs) < self.epochs / 2, first, last)
        return np.geomspace(first, last, self.epochs)

    def _outputs(self, X: Any, read: Callable[..., Tensor], allocate: Any = np.empty) -> np.ndarray:
        """`read(head, features, hints)` for each image. Heads run in float32."""
        check_is_fitted(self, "head_")
        tap, head = self._tap(self.top_), self._make_head().restore(self.head_)
        runtime = tap.runtime
        head.to(runtime.device)

        def compute(frames: Sequence[Frame]) -> np.ndarray:
            hints = self._hints(frames)
            features = tap.backbone.as_map(runtime.tensor(tap.activations(frames)))
            with torch.no_grad():
                inputs = features, hints if hints is None else runtime.tensor(hints)
                return as_array(read(head, *inputs))

        # Only the activations are stored: a head costs less than reading its output would.
        return tap.store.rows(
            None, as_frames(X), compute, "Predicting", runtime.readers, _CHUNK, allocate
        )

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """The activations of `layer`, as float32 rows."""
        check_is_fitted(self, "head_")
        if self._reads_backbone():
            return self._tap(str(self.layer)).features(as_frames(X), allocate=allocate)
        return self._outputs(X, lambda head, *inputs: head.features(*inputs).flatten(1), allocate)


class _Model(nn.Module):
    def __init__(self, trunk: nn.Module, head: Head, backbone: Backbone, runtime: Runtime) -> None:
        super().__init__()
        self.trunk, self.head, self.backbone, self.runtime = trunk, head, backbone, runtime

    def features(self, inputs: np.ndarray) -> Tensor:
        tensor = self.runtime.tensor(inputs)
        with self.runtime.autocast():
            output = self.trunk(
                normalise(tensor, self.backbone) if inputs.dtype == np.uint8 else tensor
            )
        return self.backbone.as_map(output.float())

    def forward(self, inputs: np.ndarray, hints: np.ndarray | None) -> Any:
        return self.head(
            self.features(inputs), hints if hints is None else self.runtime.tensor(hints)
        )


def _in_own_order(frames: list[Frame], data: dict[str, Any]) -> tuple[list[Frame], dict, list[str]]:
    """Sort by appearance, so that a fit depends on neither row order nor file format."""
    looks = map_each(appearance_key, frames, "Reading")
    order = sorted(range(len(frames)), key=lambda row: (looks[row], data["targets"][row].tobytes()))
    data = {name: values[order] for name, values in data.items()}
    if "groups" in data:
        data["groups"] = number_groups(data["groups"])
    return [frames[row] for row in order], data, sorted(looks)


def _under(prefix: str, weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name.removeprefix(prefix): it for name, it in weights.items() if name.startswith(prefix)
    }

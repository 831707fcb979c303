"""From a method's name to an estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._utils.validation import check_choice
from ..datasets import Dataset
from ..store import StoreLike
from ..tasks import Grid, find_task
from ..temperature import PerCamera
from .method import PROFILES, Method, Request
from .parts import parts_with, set_everywhere
from .registry import METHODS, find_method

CHANCE = "chance"
BLIND_CONTROLS = ("calendar", CHANCE)  # the harder to beat first


def make_method(
    name: str,
    task: str | None = None,
    store: StoreLike = None,
    profile: str = "quick",
    **params: Any,
) -> Any:
    """Build a named method as an unfitted estimator over images.

    Parameters
    ----------
    name : str
        One that `subtlevision methods` lists, a backbone such as "resnet18", or two encoders as
        "fv+dinov2".
    task : {"classify", "regress", "attributes"}, optional
        By default that of the method's paper.
    store : FeatureStore, path or None, default=None
        Where results are kept, so that nothing is computed twice.
    profile : {"quick", "paper"}, default="quick"
        A setting for a CPU, or the published one.
    **params
        One such as `C` or `n_words` goes to every step that has it; one such as `svm__C` goes to
        that step alone.

    Returns
    -------
    estimator

    Examples
    --------
    >>> make_method("fv", n_words=16, C=1).get_params()["encode__n_words"]
    16
    """
    method = find_method(name, task).with_parameters(**params)
    return Setup(store=store, profile=profile).build(method, task or method.tasks[0])


@dataclass(frozen=True)
class Candidate:
    """An unfitted estimator, with the method that it was built from unless it is a user's own."""

    estimator: Any
    method: Method | None = None

    @property
    def is_chance(self) -> bool:
        """Whether this is the control that knows only the labels."""
        return self.method is not None and self.method.name == CHANCE

    @property
    def is_blind(self) -> bool:
        """Whether this is a control that ignores the images, which the others have to beat."""
        return self.method is not None and self.method.name in BLIND_CONTROLS

    def grids(self, task: str) -> list[Grid]:
        """What may be tuned. In a user's estimator, that is whatever any method tunes."""
        methods = METHODS.values() if self.method is None else [self.method]
        return [method.tunable[task] for method in methods if task in method.tunable]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all the named methods of a run share.

    Attributes
    ----------
    store, profile
        As for `make_method`.
    weights : mapping
        A backbone's name to a file of weights, or to "random".
    size : int or None
        The side at which networks see images. None leaves each its own.
    epochs : int or None
        How long networks train. None leaves each its own.
    device : str or None
        Where networks run. None leaves the choice to them.
    """

    store: StoreLike = None
    profile: str = "quick"
    weights: Mapping[str, str] = field(default_factory=dict)
    size: int | None = None
    epochs: int | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        check_choice("profile", self.profile, PROFILES)

    def build(self, method: Method, task: str) -> Any:
        """A method's estimator for a task."""
        return self.apply(method.recipe(Request(find_task(task), self.profile)))

    def apply(self, estimator: Any) -> Any:
        """Give these settings to every part of an estimator that takes them."""
        set_everywhere(estimator, {"store": self.store})
        for network in parts_with(estimator, "backbone"):
            weights = self.weights.get(network.backbone)
            chosen = {"weights": weights, "size": self.size, "device": self.device}
            network.set_params(**{name: value for name, value in chosen.items() if value})
            if self.epochs is not None:
                set_everywhere(network, {"epochs": self.epochs})
        return estimator

    def prepare(self, choice: Any, data: Dataset) -> Candidate:
        """A name or a `Method`, built for this data; or a user's estimator, as it is."""
        if isinstance(choice, str):
            choice = find_method(choice, data.task)
        if not isinstance(choice, Method):
            if not hasattr(choice, "fit"):  # Users' estimators need no base class.
                raise TypeError(f"{choice!r:.60} is neither a method's name nor an estimator.")
            return Candidate(choice)
        if choice.name == CHANCE:
            estimator = data.kind.chance(data.target)
        else:
            estimator = self.build(choice, data.task)
        set_everywhere(estimator, {"attributes": data.attributes})
        if data.per_camera and len({frame.camera for frame in data.images}) > 1:
            estimator = PerCamera(estimator)
        return Candidate(estimator, choice)

    def check_weights_are_used(self, estimators: Iterable[Any]) -> None:
        """Refuse weights that no network would get, since it would run on others in silence."""
        networks = parts_with(list(estimators), "backbone")
        backbones = sorted({each.backbone for each in networks if isinstance(each.backbone, str)})
        for name in self.weights:
            if name not in backbones:
                used = f"They use {', '.join(backbones)}." if backbones else "They use none."
                raise ValueError(f"--weights {name}: no method here has that backbone. {used}")

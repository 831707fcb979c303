"""All that the library knows about a named method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from importlib.util import find_spec
from typing import Any, Self

from ..datasets import Dataset
from ..pipeline import ImagePipeline
from ..tasks import TASKS, Grid, Task
from .parts import set_everywhere

PROFILES = ("quick", "paper")


@dataclass(frozen=True)
class Request:
    """What a recipe is asked to build for: a task, and one of `PROFILES`."""

    task: Task
    profile: str


type Recipe = Callable[[Request], Any]


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Rough core-seconds and bytes in the `quick` profile, for estimates and for ordering.

    Attributes
    ----------
    per_image : float
        Spent once, however many fits there are.
    per_fit : float
    per_megapixel : float
        Spent again in each fit, after shrinking.
    row_bytes : int
        What an image takes in memory and in the store.
    is_deep : bool
        Whether it needs torch.
    spills : bool
        Whether rows go to disk when memory runs short.
    """

    per_image: float = 0
    per_fit: float = 0
    per_megapixel: float = 0
    row_bytes: int = 0
    is_deep: bool = False
    spills: bool = False


class Role(Enum):
    """A place in the default comparison. It has every control, and one of each other role."""

    CONTROL = "control"
    CLASSICAL = "classical"
    RECOMMENDED = "recommended"


def always(data: Dataset) -> bool:
    """The condition that any data meets."""
    return True


def having(name: str) -> Callable[[Dataset], bool]:
    """The condition that every image has this field of `Frame`."""
    return lambda data: data.has(name)


@dataclass(frozen=True)
class Method:
    """A named method. `register` makes it known to `make_method`, the commands and model files.

    Parameters
    ----------
    name : str
        In lower case, with hyphens.
    summary : str
        One line for `subtlevision methods`.
    recipe : callable
        From a `Request` to an unfitted estimator over images.
    tasks : tuple of str
        The first is the default of `make_method`.
    cost : Cost
    applies : callable, default=always
        Whether a `Dataset` has what the method needs, for `--methods all` and for `role`.
    role : Role, optional
        Its place in the default comparison. Of several, the first registered that applies wins.
    alias : str, optional
        A second name, under which it is recommended.
    tunable : mapping of task to Grid
        What `tune` chooses.
    max_images : mapping of task to int
        The most that one model can be fitted on.
    encoder : callable, optional
        From a `Request` to the transformer alone, for `encode` and for `A+B`.
    classes : tuple
        What its model files hold, as classes or as "module:Class" to import on first use.
    """

    name: str
    summary: str
    recipe: Recipe
    tasks: tuple[str, ...]
    cost: Cost = field(default_factory=Cost)
    applies: Callable[[Dataset], bool] = always
    role: Role | None = None
    alias: str | None = None
    tunable: Mapping[str, Grid] = field(default_factory=dict)
    max_images: Mapping[str, int] = field(default_factory=dict)
    encoder: Recipe | None = None
    classes: tuple[type | str, ...] = ()

    @classmethod
    def of_encoder(
        cls, name: str, summary: str, encoder: Recipe, *, scale: bool = False, **more: Any
    ) -> Self:
        """Put an encoder before each task's own head.

        Parameters
        ----------
        name, summary, encoder
            As for `Method`.
        scale : bool, default=False
            Whether the features are of unlike sizes, so that a regression has to scale them.
        **more
            Other parameters of `Method`. By default it serves every task.
        """
        heads = {name: task.head for name, task in TASKS.items()}
        from_heads: dict[str, Any] = {
            "tasks": tuple(TASKS),
            "recipe": partial(_with_head, encoder, scale),
            "encoder": encoder,
            "tunable": {task: head.grid for task, head in heads.items() if head.grid},
            "max_images": {
                task: head.max_images for task, head in heads.items() if head.max_images
            },
        }
        return cls(name, summary, **from_heads | more)

    @property
    def is_installed(self) -> bool:
        """Whether the packages that it needs are there."""
        return not self.cost.is_deep or find_spec("torch") is not None

    def name_for(self, task: str) -> str:
        """What to call it in a run: an alias such as best-classifier suits its first task."""
        return self.alias if self.alias and task == self.tasks[0] else self.name

    def with_parameters(self, **params: Any) -> Self:
        """The same method with other parameters, named as for `make_method`."""

        def recipe(request: Request) -> Any:
            estimator = self.recipe(request)
            if unknown := set_everywhere(estimator, params):
                raise ValueError(f"{self.name} has no parameter {unknown[0]!r}.")
            return estimator

        return replace(self, recipe=recipe)


def _with_head(encoder: Recipe, scale: bool, request: Request) -> ImagePipeline:
    return ImagePipeline([("encode", encoder(request)), *request.task.head.steps(scale)])

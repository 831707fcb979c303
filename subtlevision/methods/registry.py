"""The one list of methods, and what a name means."""

from collections.abc import Collection
from difflib import get_close_matches

from .._utils.validation import check_choice
from ..datasets import Dataset
from ..tasks import TASKS
from .composed import backbone_method, joined_method
from .method import Method, Role

METHODS: dict[str, Method] = {}


def register(method: Method) -> None:
    """Make a method known to `make_method`, `compare`, `save` and `load`.

    Parameters
    ----------
    method : Method
        Its name must be new.
    """
    if spelled(method.name) != method.name or set(method.name) & set("+,:"):
        raise ValueError(f"{method.name!r} cannot be a name: use lower case and hyphens.")
    if method.name in _by_every_name():
        raise ValueError(f"There is a method {method.name} already.")
    METHODS[method.name] = method


def _by_every_name() -> dict[str, Method]:
    return METHODS | {method.alias: method for method in METHODS.values() if method.alias}


def spelled(name: str) -> str:
    """A method's name as the registry spells it."""
    return name.strip().lower().replace("_", "-")


def usual_spelling(name: str, also_known: Collection[str] = ()) -> str:
    """A known name in its own spelling. Others, such as timm's, keep their underscores."""
    is_known = spelled(name) in _by_every_name() or spelled(name) in also_known
    return spelled(name) if is_known else name.strip()


def find_method(name: str, task: str | None = None) -> Method:
    """The method for a registered name, a backbone's name, or two encoders' joined by "+"."""
    method = _look_up(name)
    if task is not None:
        check_choice("task", task, TASKS)
        if task not in method.tasks:
            raise ValueError(f"{name} is for the task {' or '.join(method.tasks)}, not {task}.")
    return method


def _look_up(name: str) -> Method:
    known = _by_every_name()
    if spelled(name) in known:
        return known[spelled(name)]
    if "+" in name:
        first, second = name.split("+", 1)
        return joined_method(_encoder_method(first), _encoder_method(second))
    if backbone := backbone_method(name.strip()):
        return backbone
    close = get_close_matches(spelled(name), known, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise ValueError(f"There is no method {name!r}. {hint}`subtlevision methods` lists them.")


def _encoder_method(name: str) -> Method:
    """In a sum, a name such as vgg16 means the backbone, not the classifier of that name."""
    method = _look_up(name)
    found = method if method.encoder else backbone_method(name.strip())
    if found is None:
        encoders = ", ".join(each.name for each in METHODS.values() if each.encoder)
        raise ValueError(f"{name} is no encoder. Join two of {encoders}, or backbones.")
    return found


def all_methods(data: Dataset) -> list[str]:
    """The names of every method that applies, the controls first and then the cheap ones."""
    applicable = sorted(_applicable(data), key=lambda method: _turn(method, len(data)))
    return [method.name_for(data.task) for method in applicable]


def default_methods(data: Dataset) -> list[str]:
    """The names of the controls, the best classical method and the recommended one."""
    controls = _with_role(data, Role.CONTROL)
    classical = _with_role(data, Role.CLASSICAL)[:1]
    recommended = _with_role(data, Role.RECOMMENDED)[:1]
    return [method.name_for(data.task) for method in controls + classical + recommended]


def recommended_method(data: Dataset) -> str:
    """The name of the recommended method; without torch, that of the best classical one."""
    candidates = _with_role(data, Role.RECOMMENDED) + _with_role(data, Role.CLASSICAL)
    best = next(method for method in candidates if method.is_installed)
    return best.name_for(data.task)


def _applicable(data: Dataset) -> list[Method]:
    return [each for each in METHODS.values() if data.task in each.tasks and each.applies(data)]


def _with_role(data: Dataset, role: Role) -> list[Method]:
    return [method for method in _applicable(data) if method.role is role]


def _turn(method: Method, count: int) -> tuple[bool, bool, float]:
    cost = method.cost
    return method.role is not Role.CONTROL, cost.is_deep, cost.per_fit + count * cost.per_image

"""The rows of the Concept Sharing Network paper's tables, as methods."""

from typing import Any

import numpy as np
from restricted import restricted

from subtlevision.methods import Method, find_method

type Attribute = tuple[str, str]
PART, PATTERN = range(2)
SHARING = {"csn-no-sharing": "none", "csn-parts": "parts", "csn": "both"}
SIZES = (500, 200)
FEW_SHOT_EPOCHS = 30  # A small set has few steps an epoch.
MOST_UNSEEN = 20
# The paper's choices for its Tables 1 and 2, 5, and 8. Other data gets choices of the same kind.
FEW_SHOT = "belly::solid breast::white bill::grey bill::black"
SHARED = "bill::curved_(up_or_down) bill::brown bill::orange bill::red"
UNSEEN = """belly::solid upperparts::black crown::black underparts::black breast::multi-colored
    crown::buff underparts::brown belly::striped wing::yellow belly::brown wing::spotted
    bill::yellow throat::red belly::red wing::olive upperparts::orange wing::iridescent
    belly::olive underparts::green forehead::purple"""


class Variants:
    """`methods` under their labels, and in `scored` the attributes of those that score only some.

    `common` has the attributes again, the commonest first.
    """

    def __init__(
        self, attributes: list[Attribute], common: list[Attribute], n_train: int, profile: str
    ) -> None:
        self.attributes = attributes
        self.scored: dict[str, list[Attribute]] = {}
        self.methods = {
            "multitask-conv4": find_method("multitask").with_parameters(top_layer="conv4"),
            **{label: csn(sharing=kind) for label, kind in SHARING.items()},
            "csn-soft": csn(soft="one-hot"),
            "csn-soft-1": csn(soft="ones"),
        }
        self.add_few_shot(self.chosen(FEW_SHOT, common[:4]), n_train, profile)
        self.add_sharing(self.chosen(SHARED, related(common, common[:1], (PART,))[:4]))
        if unseen := self.chosen(UNSEEN, composable(attributes)):
            seen = [attribute for attribute in attributes if attribute not in unseen]
            self.add("zero-shot", csn(), trained=seen, scored=unseen)

    def chosen(self, papers: str, otherwise: list[Attribute]) -> list[Attribute]:
        wanted = [tuple(name.split("::")) for name in papers.split()]
        return wanted if set(wanted) <= set(self.attributes) else otherwise

    def add(self, label: str, method: Method, scored: list[Attribute], **limits) -> None:
        self.methods[label] = restricted(method, scored=scored, **limits)
        self.scored[label] = scored

    def add_few_shot(self, few: list[Attribute], n_train: int, profile: str) -> None:
        longer = {"epochs": FEW_SHOT_EPOCHS} if profile == "quick" else {}
        for size in [size for size in SIZES if size < n_train]:
            for label, kind in SHARING.items():
                trained = few if kind == "none" else related(self.attributes, few)
                method = csn(sharing=kind, **longer)
                self.add(f"{label}@{size}", method, trained=trained, scored=few, n_images=size)

    def add_sharing(self, four: list[Attribute]) -> None:
        for kind, trained in (
            ("none", four),
            ("parts", four),
            ("parts", related(self.attributes, four, (PART,))),
            ("both", related(self.attributes, four)),
        ):
            label = f"share-{kind}-of-{len(trained)}"
            self.add(label, csn(sharing=kind), trained=trained, scored=four)


def csn(**params) -> Method:
    return find_method("csn").with_parameters(**params)


def with_all_layers(method: Any) -> Any:
    """A network of ours with no layer frozen. Any other method is left as it is."""
    is_network = isinstance(method, Method) and method.cost.is_deep
    return method.with_parameters(freeze_below=None) if is_network else method


def composable(attributes: list[Attribute]) -> list[Attribute]:
    """Up to a fifth of the attributes, such that the rest still teach each part and pattern."""
    hidden = []
    for index in np.random.default_rng(0).permutation(len(attributes)):
        candidate = attributes[index]
        rest = [attribute for attribute in attributes if attribute not in (*hidden, candidate)]
        is_taught = all(related(rest, [candidate], (side,)) for side in (PART, PATTERN))
        if is_taught and len(hidden) < min(MOST_UNSEEN, len(attributes) // 5):
            hidden.append(candidate)
    return hidden


def related(
    attributes: list[Attribute], targets: list[Attribute], sides: tuple = (PART, PATTERN)
) -> list[Attribute]:
    """The attributes that share a part or a pattern with a target."""
    return [
        attribute
        for attribute in attributes
        if any(attribute[side] == target[side] for target in targets for side in sides)
    ]

"""How often `compare` is fooled by noise, and how often it finds a real effect.

`python -m benchmarks.verdicts [--runs 200] [--data CLASS_FOLDERS]`
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from subtlevision import Dataset, compare
from subtlevision.datasets import load_data

SIDE = 32
OWN_SHARE = 0.4  # of an image's contrast, beside its subject's or camera's
SIZES = (10, 20, 40)  # images in a real sample

type Design = Callable[[np.random.Generator], Dataset]


class Rates(NamedTuple):
    wins: float
    losses: float
    covered: float


def scene(rng: np.random.Generator) -> np.ndarray:
    coarse = rng.uniform(30, 225, (6, 6, 3)).astype(np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def as_image(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)


def independent(counts: tuple[int, ...], rng: np.random.Generator) -> Dataset:
    labels = np.repeat(np.arange(len(counts)), counts)
    return Dataset([as_image(scene(rng)) for _ in labels], labels, "classify")


def grouped(shares: Callable, count: int, size: int, rng: np.random.Generator) -> Dataset:
    """Each group has a look of its own, and its own share of the second class."""
    views = [scene(rng) for _ in range(count)]
    images = [
        as_image(view + OWN_SHARE * (scene(rng) - 128)) for view in views for _ in range(size)
    ]
    labels = np.arange(size) < size * shares(rng)[:, None]
    return Dataset(images, labels.ravel().astype(int), groups=np.arange(count).repeat(size))


def three_to_five_of_eight(rng: np.random.Generator) -> np.ndarray:
    return np.arange(8) < rng.integers(3, 6)


DESIGNS: dict[str, Design] = {
    "10:10": partial(independent, (10, 10)),
    "30:30": partial(independent, (30, 30)),
    "38:2": partial(independent, (38, 2)),
    "57:3": partial(independent, (57, 3)),
    "20:20:1": partial(independent, (20, 20, 1)),
    "8 subjects of 15": partial(grouped, three_to_five_of_eight, 8, 15),
    "4 cameras, balanced": partial(grouped, lambda rng: np.full(4, 0.5), 4, 30),
    "4 cameras, uneven": partial(grouped, lambda rng: rng.uniform(0.1, 0.9, 4), 4, 30),
    "4 cameras, one class each": partial(grouped, lambda rng: np.arange(4) % 2, 4, 30),
}


def real_sample(data: Dataset, count: int, rng: np.random.Generator) -> Dataset:
    """`count` images from two classes, which are drawn anew each time."""
    classes = rng.choice(np.unique(data.target), 2, replace=False)
    rows = [rng.permutation(np.flatnonzero(data.target == name))[: count // 2] for name in classes]
    return data.take(np.concatenate(rows)).replace(is_train=None)


def noise_rates(
    design: Design, runs: int, method: str = "pixels", store: str | None = None
) -> Rates:
    """The shares of runs that beat chance, lose to it, and have it inside their interval."""
    outcomes = []
    for seed in range(runs):
        result = compare(["chance", method], design(np.random.default_rng(seed)), store=store)
        place = next(each for each in result.ranking().places() if each.entry["method"] == method)
        chance, _, _ = result.score("chance")
        is_covered = place.low <= chance <= place.high
        outcomes.append(["beats" in place.verdict, "worse" in place.verdict, is_covered])
    return Rates(*np.mean(outcomes, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--data", help="real class folders: measure the power on parts of them")
    parser.add_argument("--method", default="pixels")
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    designs = DESIGNS
    if arguments.data:
        data = load_data(arguments.data)
        designs = {f"{count} real images": partial(real_sample, data, count) for count in SIZES}
    for name, design in designs.items():
        rates = noise_rates(design, arguments.runs, arguments.method, arguments.cache)
        print(
            f"{name}: beats chance in {rates.wins:.1%}, loses in {rates.losses:.1%}, "
            f"covers it in {rates.covered:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()

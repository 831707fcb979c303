"""The search: every kind of evidence, joined into sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._utils.parallel import map_each, one_blas_thread, progress
from .._utils.partitions import first_rows, join, linked, number_groups
from ..images import Frame, as_frames, image_key, with_learnt_levels
from ..store import FeatureStore, StoreLike, as_store, make_key
from .candidates import candidate_pairs
from .copies import is_copy
from .distances import distance
from .hints import Hint, read_hints
from .sets import Links, consecutive, join_within, link_sets, meet, size_limit, sizes_of, spanning
from .signatures import read_signatures

_PARTNERS = (4, 2, 2)  # the candidates for each image, in each round
_COPY_DISTANCE = 0.4  # Only pairs within this, and within the brightness, are read again.
_COPY_BRIGHTNESS = 2.0  # grey levels
_MOST_OF_A_CLASS = 0.8
_LEAST_TO_OPEN = 10  # images


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """What `find_look_alikes` found.

    Attributes
    ----------
    sets : ndarray of shape (n_images,)
        Images that must stay on one side of a split share a number. Copies always do.
    copies : ndarray of shape (n_images,)
        Images share a number if they are one picture.
    reasons : dict of str to int
        For each kind of evidence that was found, how many images it tied to another:
        "appearance", "file names", "bursts", "clips", "subfolders" and "consecutive frames".
    subsets : ndarray of shape (n_images,)
        What stays together if a set has to be split.
    """

    sets: np.ndarray
    copies: np.ndarray
    reasons: dict[str, int]
    subsets: np.ndarray = field(repr=False)

    def sets_for(self, classes: np.ndarray) -> np.ndarray:
        """`sets`, with those that are a whole class, such as one product's view, in `subsets`.

        Such a class could not be both trained on and tested. A set of under ten is more likely one
        object, and stays whole unless most classes are so.
        """
        classes = number_groups(classes)
        together = sizes_of(meet(self.sets, classes))
        is_class = together > _MOST_OF_A_CLASS * sizes_of(classes)
        if is_class.mean() <= 0.5:
            is_class &= together >= _LEAST_TO_OPEN
        opened = np.isin(self.sets, self.sets[is_class])
        return join(np.where(opened, -1 - self.subsets, self.sets), self.copies)


def find_look_alikes(frames: Sequence[Frame], store: StoreLike = None) -> LookAlikes:
    """Find the images that must stay on one side of a split, without their labels.

    Parameters
    ----------
    frames : sequence of images
        Paths and times are read as well as pixels.
    store : FeatureStore or path, optional
        Keeps what is found of each image, and the result.

    Returns
    -------
    LookAlikes
    """
    frames = with_learnt_levels(as_frames(frames))
    store = as_store(store)
    signatures = read_signatures(frames, store)
    pictures = number_groups(signatures["digest"].tolist())
    is_first = first_rows(pictures) == np.arange(len(frames))  # Equal pixels count once.
    totals = np.full(len(frames), is_first.sum())

    key = make_key("look-alike tree", signatures["digest"])
    tree = Links(*store.fetch(key, lambda: tuple(_find_links(signatures, is_first, totals))))
    near = tree.within(link_sets(tree, totals))
    copies = join(pictures, _find_copies(frames, signatures, near, store))
    hints = read_hints(frames)
    order = np.argsort(sorted(range(len(frames)), key=lambda row: frames[row].path or ""))
    gather = partial(_gather, copies=copies, hints=hints, order=order)
    sets, reasons = gather(tree, totals)
    subsets, _ = gather(tree.within(sets), np.bincount(sets, is_first)[sets])
    return LookAlikes(sets, copies, reasons, subsets)


def _gather(
    tree: Links, totals: np.ndarray, copies: np.ndarray, hints: dict[str, Hint], order: np.ndarray
) -> tuple[np.ndarray, dict[str, int]]:
    """Sets from all of the evidence, and how many images each kind ties to another."""
    limits = size_limit(totals)
    sets = join(link_sets(tree, totals), copies)
    tied = {"appearance": sizes_of(sets) > 1}
    hints = hints | {"consecutive frames": Hint(consecutive(tree, sets, order), order)}
    for hint in hints.values():
        sets = join_within(sets, hint.parts, limits)
    for hint in hints.values():
        sets = join_within(sets, hint.runs(sets, limits), limits)
    for name, hint in hints.items():
        is_used = (sizes_of(hint.parts) <= limits) | (hint.order is not None)
        tied[name] = is_used & (sizes_of(meet(hint.parts, sets)) > 1)
    reasons = {name: int(rows.sum()) for name, rows in tied.items() if rows.any()}
    return number_groups(sets.tolist()), reasons


def _find_links(signatures: np.ndarray, is_first: np.ndarray, totals: np.ndarray) -> Links:
    """The shortest links between distinct pictures.

    Close look-alikes take all of each other's votes, so later rounds look outside of each set.
    """
    count = len(signatures)
    tree = Links(np.empty((0, 2), int), np.empty(0))
    sets = np.arange(count)
    is_open = np.ones(count, bool)
    tried = np.empty(0, int)
    for seed, partners in enumerate(_PARTNERS):
        searched = np.where(is_first, sets, -1)
        with one_blas_thread():
            pairs = candidate_pairs(signatures, searched, is_open, partners, seed)
        numbers = np.ravel_multi_index(tuple(pairs.T), (count, count))
        pairs = pairs[~np.isin(numbers, tried)]
        tried = np.append(tried, numbers)
        distances = _distances(signatures, pairs)
        found = np.isfinite(distances)
        links = Links(np.r_[tree.pairs, pairs[found]], np.r_[tree.distances, distances[found]])
        tree = spanning(links, count)
        before = sizes_of(sets)
        sets = link_sets(tree, totals)
        is_open = sizes_of(sets) > before
        if not is_open.any():
            break
    return tree


def _distances(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    distances = np.empty(len(pairs))
    with progress("Comparing", len(pairs), unit="pair") as bar:
        for row, (first, second) in enumerate(pairs):
            distances[row] = distance(signatures[first], signatures[second])
            bar.update()
    return distances


def _find_copies(
    frames: Sequence[Frame], signatures: np.ndarray, links: Links, store: FeatureStore
) -> np.ndarray:
    """The partition into copies, from those of the links that prove to be so at full size."""
    first, second = signatures["brightness"][links.pairs].T
    likely = (links.distances < _COPY_DISTANCE) & (np.abs(first - second) < _COPY_BRIGHTNESS)

    def check(pair: np.ndarray) -> bool:
        both = [frames[row] for row in pair]
        return store.fetch(make_key("copy", *map(image_key, both)), partial(is_copy, *both))

    pairs = links.pairs[likely]
    confirmed = np.array(map_each(check, list(pairs), "Checking copies"), bool)
    return linked(len(frames), *pairs[confirmed].T)

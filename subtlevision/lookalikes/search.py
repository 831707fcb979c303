"""The search: every kind of evidence, joined into sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.parallel import map_each
from .._utils.partitions import number_groups
from ..images import Frame, appearance_key
from ..store import StoreLike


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
        For each kind of evidence that was found, how many images it tied to another.
    """

    sets: np.ndarray
    copies: np.ndarray
    reasons: dict[str, int]


def find_look_alikes(
    frames: Sequence[Frame], store: StoreLike = None, *, labels: np.ndarray | None = None
) -> LookAlikes:
    """Find the images that have the same pixels."""
    copies = number_groups(map_each(appearance_key, frames, "Finding look-alikes"))
    tied = int((np.bincount(copies)[copies] > 1).sum())
    return LookAlikes(copies, copies, {"appearance": tied} if tied else {})

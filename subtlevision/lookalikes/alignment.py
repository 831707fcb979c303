"""The map that lays one image over another, from their keypoints."""

from typing import NamedTuple

import cv2
import numpy as np

from .signatures import THUMBNAIL_SIDE

_SLACK = 2.0  # pixels by which a keypoint may be off
_DRIFT = 0.25  # of the way to another keypoint, by which one match's map may miss it
_TURN_SLACK = 0.4  # radians, or the same share of the scale
_STIFFNESS = 200.0  # Holds a fit to few or collinear keypoints near their own turn and scale.
_IDENTITY = np.eye(3)


class _Matches(NamedTuple):
    """Keypoints that resemble each other, with places as complex numbers."""

    sources: np.ndarray
    targets: np.ndarray
    turns: np.ndarray  # the turn and scale from source to target, after any mirror
    mirrored: np.ndarray


class _Affine(NamedTuple):
    """An affine map of the complex plane."""

    turn: complex
    shear: complex
    shift: complex

    def move(self, places: np.ndarray) -> np.ndarray:
        return self.turn * places + self.shear * places.conj() + self.shift

    def matrix(self, *, is_mirrored: bool) -> np.ndarray:
        down = -1j if is_mirrored else 1j
        columns = np.array([self.turn + self.shear, down * (self.turn - self.shear), self.shift])
        return np.array([columns.real, columns.imag, _IDENTITY[2]])


class Alignment(NamedTuple):
    transform: np.ndarray = _IDENTITY  # (3, 3), from the first thumbnail to the second
    matches: int = 0  # the places at which keypoints agree on it
    spread: float = 0.0  # the share of an image that they enclose


def _match(first: np.void, second: np.void) -> _Matches:
    """The keypoints that are each other's nearest."""
    codes = [each["codes"][: each["count"]].astype(np.float32) for each in (first, second)]
    closeness = codes[0] @ codes[1].T
    theirs = closeness.argmax(axis=1)
    ours = np.flatnonzero(closeness.argmax(axis=0)[theirs] == np.arange(len(theirs)))
    theirs = theirs[ours]
    mirrored = first["mirrored"][ours] != second["mirrored"][theirs]
    sources, source_axes = _complex(first["keypoints"][ours])
    targets, target_axes = _complex(second["keypoints"][theirs])
    turns = target_axes / np.where(mirrored, source_axes.conj(), source_axes)
    return _Matches(sources, targets, turns, mirrored)


def _complex(keypoints: np.ndarray) -> np.ndarray:
    return keypoints.astype(np.float32).view(np.complex64).T


def align(first: np.void, second: np.void, *, least: int) -> Alignment:
    """The affine map that most keypoints of two signatures agree on, if `least` do."""
    if min(first["count"], second["count"]) < least:
        return Alignment()
    sources, targets, turns, mirrored = _match(first, second)

    # Each match proposes a turn, scale and shift; the others may miss by a share of the way.
    places = np.where(mirrored, sources.conj(), sources)
    ways = turns[:, None] * (places - places[:, None])
    similar = np.abs(turns - turns[:, None]) < _TURN_SLACK * np.abs(turns[:, None])
    similar &= mirrored == mirrored[:, None]
    agree = similar & (np.abs(ways - (targets - targets[:, None])) < _SLACK + _DRIFT * np.abs(ways))
    leader = agree.sum(axis=1).argmax()
    kept = agree[leader]
    if kept.sum() < least:
        return Alignment()

    turn = turns[kept].mean()
    for slack in (3 * _SLACK, _SLACK, _SLACK):
        fit = _fit(places[kept], targets[kept], turn)
        kept = similar[leader] & (np.abs(fit.move(places) - targets) < slack)
        if np.count_nonzero(kept) < least:
            return Alignment()
    matrix = fit.matrix(is_mirrored=mirrored[leader])
    transform = np.linalg.inv(_from_thumbnail(second)) @ matrix @ _from_thumbnail(first)
    spread = max(_enclosed(sources[kept], first), _enclosed(targets[kept], second))
    return Alignment(transform, len(set(sources[kept].tolist())), spread)


def _fit(places: np.ndarray, targets: np.ndarray, turn: complex) -> _Affine:
    """The least-squares map from places to targets, drawn towards a pure `turn`."""
    centre = places.sum() / len(places)
    offsets = places - centre
    size = np.vdot(offsets, offsets).real + _STIFFNESS
    slant = offsets @ offsets
    along = np.vdot(offsets, targets) + _STIFFNESS * turn
    against = offsets @ targets
    determinant = size**2 - abs(slant) ** 2
    turn = (size * along - slant.conjugate() * against) / determinant
    shear = (size * against - slant * along) / determinant
    shift = targets.sum() / len(targets) - turn * centre - shear * centre.conjugate()
    return _Affine(turn, shear, shift)


def _enclosed(places: np.ndarray, signature: np.void) -> float:
    hull = cv2.convexHull(places.view(np.float32).reshape(-1, 2))
    return cv2.contourArea(hull) / signature["shape"].prod()


def _from_thumbnail(signature: np.void) -> np.ndarray:
    """The map from a thumbnail's pixels to the places of keypoints."""
    across, down = signature["shape"] / THUMBNAIL_SIDE
    middle = (THUMBNAIL_SIDE - 1) / 2
    return np.array([[across, 0, -middle * across], [0, down, -middle * down], [0, 0, 1]])

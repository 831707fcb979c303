"""The map that lays one image over another, from their keypoints."""

from typing import NamedTuple

import cv2
import numpy as np

from .signatures import THUMBNAIL_SIDE

_LEAST_MATCHES = 2
_SLACK = 2.0  # pixels by which a keypoint may be off
_DRIFT = 0.25  # of the way to another keypoint, by which one match's map may miss it
_TURN_SLACK = 0.4  # radians, or the same share of the scale
_STIFFNESS = 100.0  # Holds a fit to few or collinear keypoints near their own turn and scale.
_IDENTITY = np.eye(3)


class _Matches(NamedTuple):
    """Keypoints that resemble each other, with places as complex numbers."""

    sources: np.ndarray
    targets: np.ndarray
    turns: np.ndarray  # the turn and scale from source to target, after any mirror
    mirrored: np.ndarray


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


def align(first: np.void, second: np.void) -> Alignment:
    """The affine map that most keypoints of two signatures agree on."""
    if min(first["count"], second["count"]) < _LEAST_MATCHES:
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
    if kept.sum() < _LEAST_MATCHES:
        return Alignment()

    turn = turns[kept].mean()
    hand = -1 if mirrored[leader] else 1
    prior = np.array([[turn.real, turn.imag], [-hand * turn.imag, hand * turn.real]])
    starts = np.column_stack([sources.real, sources.imag])
    ends = np.column_stack([targets.real, targets.imag])
    for slack in (3 * _SLACK, _SLACK, _SLACK):
        linear, shift = _fit(starts[kept], ends[kept], prior)
        kept = similar[leader] & (np.hypot(*(starts @ linear + shift - ends).T) < slack)
        if kept.sum() < _LEAST_MATCHES:
            return Alignment()
    transform = np.vstack([np.column_stack([linear.T, shift]), _IDENTITY[2]])
    transform = np.linalg.inv(_from_thumbnail(second)) @ transform @ _from_thumbnail(first)
    spread = max(_enclosed(starts[kept], first), _enclosed(ends[kept], second))
    return Alignment(transform, len(set(sources[kept].tolist())), spread)


def _enclosed(places: np.ndarray, signature: np.void) -> float:
    return cv2.contourArea(cv2.convexHull(places)) / signature["shape"].prod()


def _fit(starts: np.ndarray, ends: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares for `starts @ linear + shift = ends`, with `linear` drawn to a prior."""
    centre = starts.sum(axis=0) / len(starts)
    offsets = starts - centre
    spread = offsets.T @ offsets + _STIFFNESS * _IDENTITY[:2, :2]
    linear = np.linalg.solve(spread, offsets.T @ ends + _STIFFNESS * prior)
    return linear, ends.sum(axis=0) / len(ends) - centre @ linear


def _from_thumbnail(signature: np.void) -> np.ndarray:
    """The map from a thumbnail's pixels to the places of keypoints."""
    across, down = signature["shape"] / THUMBNAIL_SIDE
    middle = (THUMBNAIL_SIDE - 1) / 2
    return np.array([[across, 0, -middle * across], [0, down, -middle * down], [0, 0, 1]])

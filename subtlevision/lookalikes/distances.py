"""How alike two images are, once one is laid over the other."""

from contextlib import suppress

import cv2
import numpy as np

from .alignment import align
from .signatures import THUMBNAIL_SIDE

# The more keypoints agree, the less the pixels have to: the subject may have moved.
_MATCHES = (3, 6, 12)
_CORRELATIONS = (0.8, 0.6, 0.25)
_LEAST_SPREAD = 0.2  # Keypoints that enclose less of the image may be a caption or a logo.
_LEAST_OVERLAP = 0.125  # of the image that shows more
_LEAST_OUTLINE = 0.85  # cosine
_FEW_KEYPOINTS = 24  # A smoother image is aligned by its pixels too.
_CLIPPED = 2  # grey levels from black or white
_FINE = cv2.getGaussianKernel(3, 0.6, cv2.CV_32F)  # Detail lies between these two blurs.
_COARSE = cv2.getGaussianKernel(11, 2.0, cv2.CV_32F)
_CONTRAST_FLOOR = 0.3  # of the mean contrast; keeps the noise of flat regions small

_SIZE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_WHOLE = np.ones(_SIZE, np.float32)
_FAR = THUMBNAIL_SIDE - 1
_MIRRORS = [
    np.array([[x, 0, _FAR * (x < 0)], [0, y, _FAR * (y < 0)], [0, 0, 1]], float)
    for y in (1, -1)
    for x in (1, -1)
]
_TURNS = np.array(_MIRRORS + [mirror[:, [1, 0, 2]] for mirror in _MIRRORS])


def distance(first: np.void, second: np.void) -> float:
    """From 0 to 1 for two signatures that show the same thing, else infinity.

    It is the square root of 1 less the correlation of their detail, so it grows as noise does.
    """
    ours = first["thumbnail"].astype(np.float32)
    theirs = second["thumbnail"].astype(np.float32)
    is_smooth = min(first["count"], second["count"]) < _FEW_KEYPOINTS
    transform, matches, spread = align(first, second, least=2 if is_smooth else _MATCHES[0])
    if spread < _LEAST_SPREAD:
        matches = min(matches, _MATCHES[1])
    is_certain = matches >= _MATCHES[-1]
    best = 0.0
    if not is_certain and first["outline"] @ second["outline"] >= _LEAST_OUTLINE:
        turn, best = _best_turn(ours, theirs)
        if not matches:
            transform = turn
    if is_smooth and (matches or best):
        transform = _refined(ours, theirs, transform)
        best = max(best, _correlation(ours, theirs, transform, skip_clipped=False))
    elif matches:
        best = max(best, _correlation(ours, theirs, transform, skip_clipped=is_certain))
    if best < np.interp(matches, _MATCHES, _CORRELATIONS):
        return np.inf
    return float(np.sqrt(max(1 - best, 0)))


def _best_turn(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
    """The best of the eight mirrors and quarter turns, and its correlation."""
    ours, theirs = _details(first, second, _WHOLE)
    mirrors = np.array([theirs, theirs[:, ::-1], theirs[::-1], theirs[::-1, ::-1]]).reshape(4, -1)
    correlations = np.concatenate([mirrors @ ours.ravel(), mirrors @ ours.T.ravel()])
    return _TURNS[correlations.argmax()], float(correlations.max())


def _refined(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> np.ndarray:
    start = transform[:2].astype(np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
    with suppress(cv2.error):  # Raised if the images do not correlate.
        _, found = cv2.findTransformECC(first, second, start, cv2.MOTION_AFFINE, stop)
        return np.vstack([found, transform[2]])
    return transform


def _correlation(
    first: np.ndarray, second: np.ndarray, transform: np.ndarray, *, skip_clipped: bool
) -> float:
    """Of two thumbnails' detail where they overlap, in the pixels of the one that shows more."""
    zoom = abs(np.linalg.det(transform))
    if not zoom >= _LEAST_OVERLAP:
        return 0
    if zoom < 1:
        first, second = second, first
        transform = np.linalg.inv(transform)
    inverse = cv2.WARP_INVERSE_MAP
    overlap = cv2.warpAffine(_WHOLE, transform[:2], _SIZE, flags=inverse | cv2.INTER_NEAREST)
    overlap = cv2.erode(overlap, None, borderValue=0)  # The rim mixes in what lies beyond.
    if overlap.mean() < _LEAST_OVERLAP:
        return 0
    flags = inverse | cv2.INTER_CUBIC
    second = cv2.warpAffine(second, transform[:2], _SIZE, None, flags, cv2.BORDER_REPLICATE)
    if skip_clipped:
        seen = overlap * ~_clipped_in_one(first, second)
        if seen.mean() >= _LEAST_OVERLAP:
            overlap = seen
    return float(np.vdot(*_details(first, second, overlap)))


def _clipped_in_one(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where only one is black or white, as in a turned image's corners or a blown-out sky."""
    is_black = (first < _CLIPPED) != (second < _CLIPPED)
    is_white = (first > 255 - _CLIPPED) != (second > 255 - _CLIPPED)
    return cv2.dilate((is_black | is_white).view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)


def _details(first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """Each one's fine detail at even contrast and unit length, so that no strong edge decides."""
    weights = _blurred(mask, _COARSE) + 1e-6
    area = mask.sum()
    details = []
    for thumbnail in (first, second):
        pixels = _blurred(thumbnail, _FINE)
        detail = mask * (pixels - _blurred(mask * pixels, _COARSE) / weights)
        strength = np.abs(detail)
        floor = _CONTRAST_FLOOR * strength.sum() / area + 0.1
        detail /= _blurred(strength, _COARSE) / weights + floor
        details.append(detail / max(cv2.norm(detail), 1.0))
    return details


def _blurred(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(plane, -1, kernel, kernel)

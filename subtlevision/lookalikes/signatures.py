"""What the search keeps of each image: a few keypoints, a thumbnail and a digest."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy.fft import dct

from .._utils.arrays import unit_rows
from ..images import Frame, pixel_key, read_pixels
from ..store import StoreLike, allocate_lean, as_store, make_key

KEYPOINTS = 128
THUMBNAIL_SIDE = 48
_SIDES = (64, 128)  # Keypoints are found on the image resized to an area within these, squared.
_DECODED_SIDE = 256  # A large JPEG is decoded at a fraction of its size, but no smaller.
_OUTLINE_SIDE = 8  # cosine waves along each side of the thumbnail
# The waves down, across and around a SIFT descriptor that vary most in photographs. Unlike a PCA
# they need no fit, and a mirror only changes signs. Around, 1 and 2 are one turn's cos and sin.
_WAVES = (
    "001 011 002 003 102 031 021 010 004 013 202 012 103 112 100 111 "
    "104 101 212 014 121 302 122 023 114 022 020 113 231 005 200 211"
).split()

SIGNATURE = np.dtype(
    [
        ("digest", "S32"),  # of the pixels
        ("brightness", np.float32),  # the mean, in grey levels
        ("shape", np.float32, 2),  # the width and height in which keypoints lie
        ("count", np.int32),  # of keypoints; later rows are zeros
        ("outline", np.float32, _OUTLINE_SIDE**2),
        ("keypoints", np.float16, (KEYPOINTS, 4)),  # x, y from the centre; x, y of its own axis
        ("codes", np.int8, (KEYPOINTS, len(_WAVES))),
        ("mirrored", np.bool_, KEYPOINTS),  # whether the code is of its mirror image
        ("thumbnail", np.uint8, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),
    ]
)


def read_signatures(frames: Sequence[Frame], store: StoreLike) -> np.ndarray:
    """A `SIGNATURE` for each frame. None depends on the other frames."""
    key = make_key("look-alike signatures")
    rows = as_store(store).rows(
        key, frames, _as_bytes, "Finding look-alikes", allocate=allocate_lean
    )
    return rows.view(SIGNATURE)[:, 0]


def _as_bytes(frames: Sequence[Frame]) -> np.ndarray:
    signatures = np.zeros(len(frames), SIGNATURE)
    for frame, signature in zip(frames, signatures):
        pixels = read_pixels(frame, min_width=_DECODED_SIDE, min_height=_DECODED_SIDE)
        _describe(pixels, signature)
    return signatures.view(np.uint8).reshape(len(frames), -1)


def _describe(pixels: np.ndarray, signature: np.void) -> None:
    grey = _small_grey(pixels)
    colour = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    signature["digest"] = pixel_key(colour)
    signature["brightness"] = grey.mean() * (1 if pixels.dtype == np.uint8 else 255)
    signature["shape"] = grey.shape[::-1]
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    signature["thumbnail"] = _stretched(thumbnail)
    signature["outline"] = _outline(thumbnail)

    sift = cv2.SIFT.create(KEYPOINTS, contrastThreshold=0.002, enable_precise_upscale=True)
    keypoints, descriptors = sift.detectAndCompute(_stretched(grey), None)
    if not keypoints:
        return
    keypoints = keypoints[:KEYPOINTS]  # OpenCV keeps all that tie for the last place.
    count = signature["count"] = len(keypoints)
    angles = np.radians([keypoint.angle for keypoint in keypoints])
    sizes = np.array([keypoint.size for keypoint in keypoints])
    places = np.array([keypoint.pt for keypoint in keypoints]) - (signature["shape"] - 1) / 2
    axes = np.column_stack([sizes * np.cos(angles), sizes * np.sin(angles)])
    signature["keypoints"][:count] = np.hstack([places, axes])
    signature["codes"][:count], signature["mirrored"][:count] = _codes(descriptors[:count])


def _small_grey(pixels: np.ndarray) -> np.ndarray:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    side = np.sqrt(grey.size)
    scale = np.clip(side, *_SIDES) / side
    size = [max(8, round(length * scale)) for length in grey.shape[::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(grey.astype(np.float32), size, interpolation=method)


def _outline(thumbnail: np.ndarray) -> np.ndarray:
    """A unit vector of coarse structure that no mirror or quarter turn changes."""
    waves = cv2.dct(thumbnail)[:_OUTLINE_SIDE, :_OUTLINE_SIDE]
    strengths = np.abs(waves) * np.add(*np.indices(waves.shape))
    is_lower = np.tri(_OUTLINE_SIDE, dtype=bool)
    outline = np.where(is_lower, strengths + strengths.T, np.abs(strengths - strengths.T))
    return unit_rows(outline.reshape(1, -1))[0]


def _stretched(grey: np.ndarray) -> np.ndarray:
    return cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def _codes(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SIFT descriptors shortened, and each mirrored if need be so that mirror images agree."""
    waves, is_odd = _waves()
    codes = 127 * unit_rows(np.sqrt(descriptors) @ waves)
    mirrored = codes[:, is_odd.argmax()] < 0
    codes[np.ix_(mirrored, is_odd)] *= -1
    return np.rint(codes), mirrored


@cache
def _waves() -> tuple[np.ndarray, np.ndarray]:
    """`_WAVES` as the columns of a matrix, and which of them a mirror negates."""
    cells = dct(np.eye(4), axis=0, norm="ortho")
    down, across, around = np.array([list(map(int, wave)) for wave in _WAVES]).T
    is_sine = (around > 0) & (around % 2 == 0)
    phases = np.outer((around + 1) // 2, np.arange(8)) * np.pi / 4
    angles = unit_rows(np.where(is_sine[:, None], np.sin(phases), np.cos(phases)))
    waves = np.einsum("wi,wj,wk->ijkw", cells[down], cells[across], angles)
    return waves.reshape(128, -1).astype(np.float32), (down + is_sine) % 2 == 1

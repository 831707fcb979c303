"""Holding a camera's clock against the brightness of its frames."""

from collections.abc import Sequence

from ...images import Frame
from .cameras import Camera


def check_clock(camera: Camera, frames: Sequence[Frame]) -> None:
    pass

"""The folder of images with their maps laid over them."""

import os
from collections import Counter
from pathlib import Path

from PIL import Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from .._utils.files import replacing
from .._utils.outputs import check_replaceable, check_writable
from ..drawing import overlay
from ..images import Frame, with_levels
from ..methods import TrainedModel
from ..methods.explanation import evidence
from .tables import WRITTEN_BY

_ENDING = ".map.png"
_MARK = "Comment"  # the PNG field that tells our files


class OverlayFolder:
    """Writes NAME.map.png for an image NAME.jpg, and NAME-2.map.png for a second of that name."""

    def __init__(self, path: str | os.PathLike, model: TrainedModel) -> None:
        check_writable(path)
        self.path = Path(path)
        self.model = model
        self._uses: Counter[str] = Counter()

    def write(self, frame: Frame) -> str:
        """Draw the evidence for an image's prediction, and give the file's path."""
        target = self._free_path(Path(frame.name).stem)
        check_replaceable(target, _is_overlay)
        (heat,) = evidence(self.model.estimator, [frame])
        (shown,) = with_levels([frame], self.model.levels)
        mark = PngInfo()
        mark.add_text(_MARK, WRITTEN_BY)
        with replacing(target) as temporary:
            picture = Image.fromarray(overlay(shown, heat))
            picture.save(temporary, "PNG", pnginfo=mark, compress_level=1)
        return str(target)

    def _free_path(self, stem: str) -> Path:
        name = stem
        while self._uses[name.casefold()]:
            self._uses[stem.casefold()] += 1
            name = f"{stem}-{self._uses[stem.casefold()]}"
        self._uses[name.casefold()] += 1
        return self.path / f"{name}{_ENDING}"


def _is_overlay(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.info.get(_MARK) == WRITTEN_BY
    except UnidentifiedImageError:
        return False

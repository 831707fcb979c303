"""`subtlevision predict`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .._utils.files import as_csv
from .._utils.parallel import progress
from ..images import Frame, shared_decodes
from ..methods.explanation import check_has_map
from ..reporting.overlays import OverlayFolder
from .models import open_model
from .reading import all_readable, find_images, piped_paths, readable

_CHUNK = 128  # images


@shared_decodes.during_run()
def main(arguments: Namespace) -> None:
    """Print a row for each image."""
    model = open_model(arguments.model, arguments.cache, arguments.device)
    camera = arguments.camera
    overlays = None
    if arguments.explain:
        check_has_map(model.estimator)
        overlays = OverlayFolder(arguments.explain, model)
    if arguments.adapt:
        camera = camera or Path(arguments.adapt).resolve().name
        model.adapt(all_readable(find_images([arguments.adapt], arguments), arguments), camera)
    for number, frames in enumerate(_chunks(arguments)):
        with model.encoding_once():
            table = model.table(frames, camera, arguments.unsure_below)
            if overlays is not None:
                placed = model.frames(frames, camera)
                table["map"] = [overlays.write(frame) for frame in placed]
        print(as_csv(table, header=not number), end="", flush=True)


def _chunks(arguments: Namespace) -> Iterator[list[Frame]]:
    if arguments.images == ["-"]:  # Each path is answered as it arrives.
        for path in piped_paths():
            if frames := readable(find_images([path], arguments).frames, arguments):
                yield frames
        return
    frames = all_readable(find_images(arguments.images, arguments), arguments)
    with progress("Predicting", len(frames)) as bar:
        for start in range(0, len(frames), _CHUNK):
            chunk = frames[start : start + _CHUNK]
            yield chunk
            bar.update(len(chunk))

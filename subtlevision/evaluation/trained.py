"""A fitted method with what daily use needs: its cameras, and the range of its training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..datasets.webcams.cameras import Camera
from ..datasets.webcams.frames import Dropped, timed_frames
from ..images import Frame, as_frames, time_in_name
from ..temperature import LocalRegression
from .survey import Survey, survey

_TRAITS = (
    ("darker", "brighter"),
    ("flatter", "higher in contrast"),
    ("bluer", "redder"),
    ("more magenta", "greener"),
)


def training_range(thumbnails: np.ndarray) -> np.ndarray:
    """The limits (2, traits) past which an image is flagged."""
    low, high = np.percentile(_traits(thumbnails), (0.5, 99.5), axis=0)
    margin = np.maximum(0.25 * (high - low), 8)
    return np.array(
        [np.where([1, 0, 0, 0], np.maximum(low - margin, low / 2), low - margin), high + margin]
    )


def _traits(thumbnails: np.ndarray) -> np.ndarray:
    grey, (red, green, blue) = thumbnails.mean(axis=3), thumbnails.mean(axis=(1, 2)).T
    return np.column_stack(
        [grey.mean((1, 2)), grey.std((1, 2)), red - blue, green - (red + blue) / 2]
    )


@dataclass(eq=False)
class TrainedModel:
    """What `subtlevision train` saves. It takes raw files, and gives them their camera's context.

    `load` returns it; `estimator` is the fitted method itself.
    """

    estimator: Any
    method: str = ""
    cameras: Sequence[Camera] = ()
    limits: np.ndarray | None = None
    attributes: Sequence[str] = ()

    def frames(self, X: Any, camera: str | None = None) -> list[Frame]:
        """The images as the estimator was trained to see them. Frames pass as they are."""
        given = as_frames(X)
        is_raw = [not isinstance(image, Frame) for image in X]
        return [self._in_context(it, camera) if raw else it for it, raw in zip(given, is_raw)]

    def _in_context(self, frame: Frame, name: str | None) -> Frame:
        if not self.cameras:
            return frame.with_(camera=name, time=time_in_name(frame.path or "", or_date=True))
        folders = Path(frame.path).absolute().parents if frame.path else []
        known = {camera.name.casefold(): camera for camera in self.cameras}
        home = next((it for it in folders if it.name.casefold() in known), None)
        name = name or (home.name if home else self.cameras[0].name if len(known) == 1 else "")
        if name.casefold() not in known:
            raise ValueError(
                f"{frame.name}: which camera is it from? Keep it in that camera's folder, or pass "
                f"--camera with one of {', '.join(camera.name for camera in self.cameras)}."
            )
        camera = known[name.casefold()]
        if frame.path is None:
            return frame.with_(camera=camera.name, crop=(0, camera.crop_top, None, None))
        path, previous = Path(frame.path).absolute(), None
        parts = [self.estimator, *self.estimator.get_params().values()]
        if any(isinstance(part, LocalRegression) and part.window for part in parts):
            listing = _previous_frames(camera, home or path.parent, path.parent.stat().st_mtime_ns)
            previous = listing.get(str(path), ())
        return camera.frame(frame.path).with_(previous=previous)

    def predict(self, X: Any, camera: str | None = None) -> np.ndarray:
        return self.estimator.predict(self.frames(X, camera))

    def adapt(self, X: Any, camera: str | None = None) -> "TrainedModel":
        """Show the method unlabelled frames of a camera."""
        if not hasattr(self.estimator, "adapt"):
            raise ValueError(f"{self.method or 'This model'} cannot adapt: best-sunrise can.")
        if (
            self.cameras
            and camera
            and camera.casefold() not in [it.name.casefold() for it in self.cameras]
        ):
            self.cameras = [*self.cameras, Camera(camera, 0, 0, "UTC")]
        self.estimator.adapt(self.frames(X, camera))
        return self

    def table(self, X: Any, camera: str | None = None, seen: Survey | None = None) -> pd.DataFrame:
        """For each image: its prediction, a score for each class or attribute, and any warning.

        `seen` is a survey of the whole images, if one has been made.
        """
        frames, model = self.frames(X, camera), self.estimator
        if seen is None or any(frame.crop for frame in frames):
            seen = survey(frames).check()
        names = self.attributes or ["::".join(it) for it in getattr(model, "attributes_", [])]
        scores = np.empty((len(frames), 0))
        if names:
            scores = model.predict_proba(frames)
            predictions = [";".join(np.array(names)[row > 0.5]) for row in scores]
        elif hasattr(model, "classes_"):
            names, scores = model.classes_, _class_scores(model, frames)
            predictions = model.classes_[scores.argmax(axis=1)]
        else:
            predictions = model.predict(frames)
        columns: dict[str, Any] = {
            "image": [frame.name for frame in frames],
            "prediction": predictions,
        }
        columns |= {f"score_{name}": values for name, values in zip(names, scores.T)}
        return pd.DataFrame(
            columns | {"warning": [self._warning(it) for it in _traits(seen.thumbnails)]}
        )

    def _warning(self, traits: np.ndarray) -> str:
        if self.limits is None:
            return ""
        outside = np.column_stack([traits < self.limits[0], traits > self.limits[1]])
        words = np.array(_TRAITS)[outside]
        return f"outside the training range: {' and '.join(words)}" if len(words) else ""


def _class_scores(model: Any, frames: list[Frame]) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(frames)
    scores = model.decision_function(frames)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


@lru_cache(maxsize=8)
def _previous_frames(camera: Camera, folder: Path, changed: int) -> dict[str | None, Any]:
    return {frame.path: frame.previous for frame in timed_frames(camera, folder, Dropped())}

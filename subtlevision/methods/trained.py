"""A fitted method with what daily use needs: its cameras, its score, and its limits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..base import Adaptable
from ..datasets import Camera, place_frames
from ..images import Frame, Levels, with_levels
from ..previews import preview
from ..tasks import task_of
from ..temperature import LocalRegression
from .familiarity import Neighbourhood, own_features, range_warnings, time_warnings
from .parts import parts_of, parts_with, store_or_temporary, using_store

UNSURE = "unsure"
UNKNOWN = "unlike the training images"


@dataclass(eq=False)
class TrainedModel:
    """What `train` makes. It takes raw files, and gives them their camera's context.

    Attributes
    ----------
    estimator : estimator
        The fitted method itself.
    method : str
        Its name.
    cameras : sequence of Camera
    limits : ndarray or None
        The training images' range of brightness, contrast and colour.
    attributes : sequence of str
    held_out : dict or None
        Its score on images that it had not learnt from: `metric`, `value`, `low` and `high` as in
        results.csv, and the `split`.
    margin : float or None
        For numbers: nine in ten held-out predictions were within this of the truth.
    neighbourhood : Neighbourhood or None
        Where the training images lie in the estimator's features.
    times : ndarray of shape (12, 24) or None
        For a model of each camera, the months and hours that it has learnt.
    levels : tuple or None
        The range at which files of more than 8 bits were read for `limits`.
    notes : list of str
        What a reader of `held_out` has to know.
    """

    estimator: Any
    method: str = ""
    cameras: Sequence[Camera] = ()
    limits: np.ndarray | None = None
    attributes: Sequence[str] = ()
    held_out: dict[str, Any] | None = None
    margin: float | None = None
    neighbourhood: Neighbourhood | None = None
    times: np.ndarray | None = None
    levels: Levels | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def classes_(self) -> np.ndarray:
        """The classes, in the order of the columns of `predict_proba`."""
        return self.estimator.classes_

    def frames(self, X: Any, camera: str | None = None) -> list[Frame]:
        """Give images the context that the estimator was trained with.

        Parameters
        ----------
        X : sequence of images
            Paths, PIL images, arrays or Frames.
        camera : str, optional
            Which of `cameras` they are from. By default it is told from each image's folder.

        Returns
        -------
        list of Frame
        """
        parts = parts_of(self.estimator)
        looks_back = any(isinstance(part, LocalRegression) and part.window for part in parts)
        return place_frames(X, self.cameras, camera, with_previous=looks_back)

    def predict(self, X: Any, camera: str | None = None) -> np.ndarray:
        """Predict each image's class, number or attributes.

        Parameters
        ----------
        X, camera : as for `frames`

        Returns
        -------
        ndarray of shape (n_images,) or (n_images, n_attributes)
        """
        return self.estimator.predict(self.frames(X, camera))

    def predict_proba(self, X: Any, camera: str | None = None) -> np.ndarray:
        """Give the probability of each class or attribute.

        Parameters
        ----------
        X, camera : as for `frames`

        Returns
        -------
        ndarray of shape (n_images, n_classes) or (n_images, n_attributes)
        """
        return self.estimator.predict_proba(self.frames(X, camera))

    def adapt(self, X: Any, camera: str | None = None) -> Self:
        """Show the method unlabelled frames of a camera, which may be a new one.

        Parameters
        ----------
        X, camera : as for `frames`

        Returns
        -------
        self
        """
        if not isinstance(self.estimator, Adaptable):
            raise ValueError(f"{self.method or 'This model'} cannot adapt: best-sunrise can.")
        known = [each.name.casefold() for each in self.cameras]
        if known and camera and camera.casefold() not in known:
            self.cameras = [*self.cameras, Camera(camera, latitude=0, longitude=0, timezone="UTC")]
        self.estimator.adapt(self.frames(X, camera))
        return self

    def table(self, X: Any, camera: str | None = None, unsure_below: float = 0) -> pd.DataFrame:
        """Answer as `subtlevision predict` does.

        Parameters
        ----------
        X, camera : as for `frames`
        unsure_below : float, default=0
            A class whose probability is lower gives way to "unsure".

        Returns
        -------
        DataFrame
            `image`, `prediction`, a `score_` for each class or attribute, `confidence` for
            classes, `low` and `high` for numbers, `time` for a camera's frames, and `warning`.
        """
        frames = self.frames(X, camera)
        task = task_of(self.estimator)
        with self.encoding_once():
            table = task.tabulate(self.estimator, frames, self.attributes)
            warnings = self._warnings(frames)
        table.insert(0, "image", [frame.name for frame in frames])
        if unsure_below:
            if "confidence" not in table:
                raise ValueError("This model gives no probabilities of classes to be unsure by.")
            is_sure = table.confidence >= unsure_below
            table["prediction"] = table.prediction.astype(object).where(is_sure, UNSURE)
        if self.margin is not None:
            table["low"] = table.prediction - self.margin
            table["high"] = table.prediction + self.margin
        if self.cameras:
            table["time"] = [frame.time.isoformat() if frame.time else "" for frame in frames]
        return table.assign(warning=warnings)

    @contextmanager
    def encoding_once(self) -> Iterator[None]:
        """Keep features for a while, in a temporary folder, if the estimator has no store."""
        own = next((part.store for part in parts_with(self.estimator, "store")), None)
        with store_or_temporary(own) as store, using_store(self.estimator, store):
            yield

    def _warnings(self, frames: list[Frame]) -> list[str]:
        kinds = [[""] * len(frames)]
        if self.neighbourhood is not None:
            features = own_features(self.estimator, frames)
            assert features is not None
            kinds.append([UNKNOWN if far else "" for far in self.neighbourhood.excludes(features)])
        if self.times is not None:
            kinds.append(time_warnings(self.times, frames))
        if self.limits is not None:
            previews = preview(with_levels(frames, self.levels)).check()
            kinds.append(range_warnings(self.limits, previews.thumbnails))
        return ["; ".join(filter(None, own)) for own in zip(*kinds)]

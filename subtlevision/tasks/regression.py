"""Labels that are numbers."""

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from .._utils.validation import check_targets
from ..controls import ChanceRegressor
from ..intervals import Jackknife
from ..linear import MAX_SVR_SAMPLES, LinearNuSVR
from ..temperature import RangeScaler
from .task import OVERALL, Answers, Figures, Grid, Head, Metric, Plot, Scores, Steps, Task

_ROUNDING = 1e-9  # Targets that vary by less than this share are constant, and have no R².


def _head_steps(scale: bool) -> Steps:
    scaling: Steps = [("scale", RangeScaler())] if scale else []
    return [*scaling, ("svr", LinearNuSVR())]


class Regression(Task):
    """One number for each image, ranked by the root of the mean squared error."""

    name = "regress"
    metric = Metric("rmse", "RMSE", higher_is_better=False)
    part_metric = "rmse"
    has_intervals = True
    head = Head(_head_steps, Grid("C", (0.01, 1, 100)), max_images=MAX_SVR_SAMPLES)

    def check_labels(self, images: Sized, labels: Any, attributes: Sized | None) -> np.ndarray:
        return check_targets(images, labels)

    def count_labels(self, labels: np.ndarray) -> str:
        return f"numbers from {labels.min():.4g} to {labels.max():.4g}"

    def chance(self, target: np.ndarray | None = None) -> ChanceRegressor:
        return ChanceRegressor()

    def answer(self, model: Any, X: Any, classes: np.ndarray | None) -> Answers:
        predictions = np.asarray(model.predict(X))
        if not np.isfinite(predictions).all():
            raise ValueError("Some predictions are NaN or infinite.")
        return Answers(predictions)

    def is_served_by(self, model: Any) -> bool:
        return is_regressor(model)

    def tabulate(self, model: Any, X: Any, attributes: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({"prediction": model.predict(X)})

    def score(self, truth: np.ndarray, predictions: np.ndarray, sample: Jackknife) -> Scores:
        errors = predictions - truth
        centred = truth - truth.mean()
        count = sample.sum(1)
        squared = np.maximum(sample.sum(errors**2), 0)
        second_moment = sample.sum(centred**2)
        variation = second_moment - sample.sum(centred) ** 2 / count
        r2 = np.where(variation > _ROUNDING * second_moment[0], 1 - squared / variation, np.nan)
        metrics = {
            "rmse": sample.score(np.sqrt(squared / count), "error"),
            "r2": sample.score(r2, "r2"),
            "mae": sample.score(sample.sum(np.abs(errors)) / count, "error"),
        }
        return {OVERALL: metrics}

    def errors(self, truth: np.ndarray, answers: Answers) -> np.ndarray:
        return np.abs(answers.predictions - truth)

    def caption(self, truth: Any, prediction: Any, names: Callable[[], list[str]]) -> str:
        return f"true: {truth:.4g}\npredicted: {prediction:.4g}"

    def figures(self, truth: np.ndarray, answers: Answers, classes: np.ndarray | None) -> Figures:
        series = {"": (truth, answers.predictions)}
        title = "Predicted against true"
        return Figures([Plot(title, "true", "predicted", series, "points", has_diagonal=True)])

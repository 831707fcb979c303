"""The pipeline from images to answers that the named methods are made of."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._utils.roles import LinearHead, TakesGroups, Traceable
from .base import Explainable
from .folds import training_blocks
from .images import as_frames


class ImagePipeline(Explainable, Pipeline):
    """A scikit-learn Pipeline over images, whose head knows which of them belong together.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers that lead from images to rows of features, and then a head.
    transform_input : list of str or None, default=None
        As for `Pipeline`.
    memory : str, joblib.Memory or None, default=None
        As for `Pipeline`. Encoders have a `store` of their own, which is quicker.
    verbose : bool, default=False
        Whether to print the time that each step takes to fit.

    Examples
    --------
    >>> from subtlevision import LinearSVM
    >>> from subtlevision.controls import Pixels
    >>> images = [np.zeros((4, 4)), np.ones((4, 4))]
    >>> model = ImagePipeline([("encode", Pixels(2)), ("svm", LinearSVM())])
    >>> rows = model.fit(images, ["dark", "light"]).features(images)
    >>> model.head.predict(rows).tolist()
    ['dark', 'light']
    """

    @property
    def head(self) -> Any:
        """The last step, which takes the output of `features`."""
        return self.steps[-1][1]

    @property
    def has_map(self) -> bool:
        """Whether `evidence` can trace a score back to the image."""
        is_direct = len(self.steps) == 2
        return is_direct and isinstance(self[0], Traceable) and isinstance(self.head, LinearHead)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step. A head that holds out folds keeps each block of images whole in them.

        Parameters
        ----------
        X : sequence of n_samples images
            Paths, PIL images, arrays or Frames, of any sizes.
        y : array-like of shape (n_samples,), default=None
            The labels.
        **params : dict
            For the steps' own `fit`, such as `svm__sample_weight`.

        Returns
        -------
        self
        """
        if isinstance(self.head, TakesGroups) and self.head.uses_groups:
            prefix = "" if get_config()["enable_metadata_routing"] else f"{self.steps[-1][0]}__"
            if f"{prefix}groups" not in params:
                classes = np.ravel(y) if is_classifier(self.head) else None
                store = self.get_params().get(f"{self.steps[0][0]}__store")
                params[f"{prefix}groups"] = training_blocks(as_frames(X), store, classes=classes)
        return super().fit(X, y, **params)

    def features(self, X: Any) -> Any:
        """Encode images once, for `head.predict`, `head.predict_proba` and any other use.

        Parameters
        ----------
        X : sequence of n_samples images
            Paths, PIL images, arrays or Frames, of any sizes.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Or Frames, for a head that reads images itself.
        """
        check_is_fitted(self)
        return self[:-1].transform(X) if len(self.steps) > 1 else X

    def evidence(self, X: Any, labels: Sequence[Any]) -> list[np.ndarray]:
        """Trace the head's score for a label back to the places of each image.

        Parameters
        ----------
        X : sequence of n_samples images
            Paths, PIL images, arrays or Frames, of any sizes.
        labels : sequence of n_samples labels
            What to show the evidence for. A regression shows that for a higher number.

        Returns
        -------
        list of float32 ndarray of shape (rows, columns)
            Each covers its whole image, and higher is more evidence.

        Raises
        ------
        ValueError
            Unless `has_map`.
        """
        if not self.has_map:
            steps = " and ".join(type(step).__name__ for _, step in self.steps)
            raise ValueError(
                f"A pipeline of {steps} has no map. One of FisherVector, VLAD or BagOfWords and "
                "then LinearSVM or LinearNuSVR has."
            )
        return self[0].trace(X, self.head.weights_for(labels))

"""Labels that may be wrong, from probabilities that were made without them."""

from typing import Any

import numpy as np
import pandas as pd

from ..datasets import Dataset
from ..folds import held_out_folds
from ..tasks import Answers
from .learning import with_fitted_encoder
from .sides import TrainingSide, ask
from .splits import Split

_FOLDS = 3


def rank_suspects(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows where another class is likelier than the label, the most doubtful first.

    Parameters
    ----------
    labels : ndarray of shape (n,)
        Each row's class, as a column of `probabilities`.
    probabilities : ndarray of shape (n, n_classes)
        From fits that did not see the row.

    Returns
    -------
    rows, doubts : ndarray
        A doubt is the probability of all the other classes together.

    Examples
    --------
    >>> rank_suspects(np.array([0, 0, 1]), np.array([[0.25, 0.75], [0.75, 0.25], [1.0, 0.0]]))
    (array([2, 0]), array([1.  , 0.75]))
    """
    own = probabilities[np.arange(len(labels)), labels]
    rows = np.flatnonzero(probabilities.max(axis=1) > own)
    rows = rows[np.argsort(own[rows], kind="stable")]
    return rows, 1 - own[rows]


def find_suspects(estimator: Any, data: Dataset, split: Split, answers: Answers) -> pd.DataFrame:
    """The rows of suspects.csv, indexed by row of the data. Images never tested get folds too."""
    classes, labels = np.unique(data.target, return_inverse=True)
    probabilities = np.eye(len(classes), dtype=np.float32)[labels]  # No doubt, until it is tested.
    probabilities[split.tested] = answers.probabilities
    untested = np.setdiff1d(split.folds[0][0], split.tested)
    if len(untested):
        side = TrainingSide.of(data, split, (untested, split.tested))
        learner = with_fitted_encoder(estimator, side)
        for train, held_out in held_out_folds(side.blocks, _FOLDS, side.data.target):
            rows = untested[held_out]
            probabilities[rows] = ask(side.take(train).fit(learner), data, rows).probabilities
    rows, doubts = rank_suspects(labels, probabilities)
    table = {
        "image": data.names[rows],
        "truth": data.target[rows],
        "suggestion": classes[probabilities[rows].argmax(axis=1)],
        "score": doubts,
    }
    return pd.DataFrame(table, index=rows)

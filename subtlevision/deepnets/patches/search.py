"""Choosing the sources of evidence and their weights, on held-out training images."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .extraction import Patches
from .goals import Goal
from .sources import Local, Source, summaries
from .views import View

# Held-out losses are shares of the loss of knowing nothing.
_SOLVED = 0.1
_CLUELESS = 0.5
# Factors on the loss so far. A new source must earn its cost. More views for the same heads
# nearly always help, so the folds' noise must not rule them out.
_NEW_SOURCE = 0.98
_MORE_VIEWS = 1.05


class Found(NamedTuple):
    coefficients: np.ndarray  # of the whole image's linear model, times its weight
    intercepts: np.ndarray
    sources: list[Source]
    held_out: np.ndarray  # (images, outputs): the sum's scores, NaN where there are none


class _Candidate(NamedTuple):
    views: list[View]
    local: Local
    held_out: np.ndarray


def search(
    first: list[Patches],
    plan: Iterable[list[View]],
    fit: Callable[[list[View]], tuple[Local, np.ndarray]],
    goal: Goal,
) -> Found:
    """Start from the whole image in its `first` view, and try heads on each set of views."""
    linear = goal.fit_linear(summaries(first))
    blend = goal.blend([linear.held_out])
    kept: list[_Candidate] = []
    for views in plan:
        others = [each for each in kept if not set(each.views) < set(views)]
        trial = [*others, _Candidate(views, *fit(views))]
        tried = goal.blend([linear.held_out, *(each.held_out for each in trial)])
        factor = _MORE_VIEWS if len(others) < len(kept) else _NEW_SOURCE
        if tried.loss <= factor * blend.loss:
            kept = trial
            blend = tried
        whole_image_tells = not kept and blend.loss < _CLUELESS
        if blend.loss < _SOLVED or whole_image_tells:
            break
    sources = [
        Source(
            views=[view.plain for view in each.views],
            whitening=each.local.whitening,
            heads=each.local.heads,
            weight=float(weight),
            share=float(share),
        )
        for each, weight, share in zip(kept, blend.weights[1:], blend.shares[1:])
        if weight > 0
    ]
    held_out = np.tensordot(blend.weights, [linear.held_out, *(each.held_out for each in kept)], 1)
    held_out += blend.offsets
    held_out[~goal.is_judged] = np.nan
    whole = blend.weights[0]
    return Found(
        whole * linear.weights, whole * linear.intercepts + blend.offsets, sources, held_out
    )

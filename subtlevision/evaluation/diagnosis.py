"""What a ranking leaves open: wrong labels, the worth of more labels, and the score to come."""

from collections.abc import Iterator
from contextlib import contextmanager

from .fits import Protocol, run_method
from .learning import learning_curve
from .result import Result
from .splitting import latest_split
from .suspects import find_suspects


def diagnose(result: Result, label: str) -> None:
    """Add what further fits of the method `label` show."""
    data = result.data
    run = result.runs[label]
    evidence = (run.candidate.estimator, data, result.split, run.answers[0])
    if run.answers[0].probabilities is not None:
        with _unless_too_small(result, "No labels were checked."):
            result.suspects = find_suspects(*evidence)
    with _unless_too_small(result, "There is no learning curve."):
        result.learning_curve = learning_curve(result.shown(label), *evidence)
        result.notes.append(result.learning_curve.reading())
    if data.per_camera and data.has("time") and result.split.is_cross_validated:
        with _unless_too_small(result, "There is no score on the latest days."):
            result.latest = _on_latest_days(result)
            result.notes.append(
                "The latest days are a fifth of each camera's, scored after training on the "
                "earlier ones alone, as a model in use will be."
            )


def _on_latest_days(result: Result) -> Result:
    latest = Result(result.data, latest_split(result.data))
    for label, run in result.runs.items():
        latest.add(label, run_method(run.candidate, latest.data, latest.split, Protocol())[""])
    return latest


@contextmanager
def _unless_too_small(result: Result, apology: str) -> Iterator[None]:
    """A part of the training side may lack a class or a camera, which must not cost the run."""
    try:
        yield
    except ValueError as error:
        result.notes.append(f"{apology} {error}")

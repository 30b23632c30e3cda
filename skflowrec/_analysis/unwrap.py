"""Pipelines and searches forward no extra methods, so functions look inside them."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._reconstructors._base import Reconstructor


def unwrap(model: Any, X: Any = None) -> tuple[Any, Any]:
    """Give the last estimator of a fitted pipeline or search, and `X` as it reaches that."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X)
    if not isinstance(model, Pipeline):
        return model, X
    for _, step in model.steps[:-1]:
        if X is not None and step not in (None, "passthrough"):
            X = step.transform(X)
    return unwrap(model.steps[-1][1], X)


def unwrap_reconstructor(model: Any, X: Any = None) -> tuple[Reconstructor, Any]:
    """Do as `unwrap`, and refuse an estimator that is not one of ours."""
    last, X = unwrap(model, X)
    if not isinstance(last, Reconstructor):
        raise TypeError(
            "Expected a fitted skflowrec reconstructor, alone or at the end of a pipeline or "
            f"search, but found {type(last).__name__}."
        )
    return last, X

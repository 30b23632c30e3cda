"""Habits that all our estimators share."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

F = TypeVar("F", bound=Callable[..., Any])

AUTO = StrOptions({"auto"})


def at_least(kind: type, lowest: float) -> Interval:
    """Give the parameter constraint for finite numbers from `lowest` up."""
    return Interval(kind, lowest, None, closed="left")


def generator(random_state: Any) -> Any:
    """Give the source of random numbers that a `random_state` stands for."""
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def atomic(fit: F) -> F:
    """Validate the parameters, and leave the estimator as it was if `fit` fails."""

    @wraps(fit)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._validate_params()
        draft = copy.copy(self)
        fit(draft, *args, **kwargs)
        self.__dict__ = vars(draft)
        return self

    return cast(F, wrapper)

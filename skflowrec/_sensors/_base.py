"""What all sensors share: reading fields, and labelling what is read."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from .._layout.blocks import Cells, Sums
from .._layout.fields import Fields, read_fields
from .._layout.grid import Layout
from .._layout.labels import is_labelled
from .._layout.readings import is_frame, label_readings
from .._layout.values import check_values
from .._support.estimators import atomic


def availability(fields: Fields) -> NDArray:
    """Give each cell's count of values over that of the fullest cell: 0 on land, 1 if complete."""

    def visit(block: NDArray, cells: Cells) -> tuple[Sums, NDArray]:
        check_values(block, "X")
        return (), len(block) - np.isnan(block).sum(axis=0, keepdims=True, dtype=np.int32)

    counts = fields.scan(visit)[1][0]
    if not counts.any():
        raise ValueError("Every cell of X is NaN or masked: there is nowhere to put a sensor.")
    return counts / counts.max()


class FieldTransformer(TransformerMixin, BaseEstimator):
    """Base class of transformers that take fields, and later only those on the same grid."""

    layout_: Layout

    def _read(self, X: Any, reset: bool) -> Fields:
        if not reset:
            check_is_fitted(self)
        if is_frame(X):
            validate_data(self, X, skip_check_array=True, ensure_2d=False, reset=reset)
        elif reset:
            self.__dict__.pop("feature_names_in_", None)
        fields = read_fields(X, "X", self.layout_ if not reset and is_labelled(X) else None)
        if not fields.layout.shape:
            raise ValueError(
                "X must be (n_snapshots, *grid), but it has one dimension. Reshape your data: "
                "X[None] for one snapshot."
            )
        if reset:
            self.layout_, self.n_features_in_ = fields.layout, fields.layout.n_cells
        elif fields.layout.n_cells != self.n_features_in_ and len(self.layout_.shape) == 1:
            raise ValueError(
                f"X has {fields.layout.n_cells} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: one for each cell."
            )
        fields.check_grid(self.layout_, "X")
        return fields

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Sensors(FieldTransformer):
    """Base class: a kind of sensor implements `_place` and `_measure`."""

    def _place(self, fields: Fields, y: Any) -> int | list[str]:
        """Set the sensors up, and give their names or their number."""
        raise NotImplementedError

    def _measure(self, fields: Fields) -> NDArray:
        """Give the readings (n, p)."""
        raise NotImplementedError

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Set the sensors up on the grid of `X`.

        Parameters
        ----------
        X : array-like, DataArray or Dataset of shape (n_snapshots, ...)
            Fields. Land is the cells that are NaN or masked in every snapshot.
        y : array-like, DataArray or Dataset, default=None
            The fields to be reconstructed, if not `X`. Only `OptimalSensors` uses them.

        Returns
        -------
        self : object
            The fitted sensors.
        """
        names = self._place(self._read(X, reset=True), y)
        names = [f"sensor{i}" for i in range(names)] if isinstance(names, int) else names
        self.names_ = np.array(names, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """Read the sensors.

        Parameters
        ----------
        X : array-like, DataArray or Dataset of shape (n_snapshots, ...)
            Fields on the training grid.

        Returns
        -------
        array or DataArray of shape (n_snapshots, n_sensors)
            The readings, labelled if the fields are. A gap under a sensor reads NaN.
        """
        fields = self._read(X, reset=False)
        values = self._measure(fields).astype(fields.layout.dtype, copy=False)
        return label_readings(values, fields, self.names_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the sensors.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        ndarray of shape (n_sensors,)
            The stations' names, or "sensor0", "sensor1" and so on.
        """
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return self.names_.copy()

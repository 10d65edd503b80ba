"""Array types, and the base of states that hold one row for each parse in progress."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating]


class RowState:
    """A state whose array attributes, and nested states, all have one row for each parse."""

    def select(self, rows: Ints) -> Self:
        """An independent copy of some rows. A repeated row forks."""
        chosen = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(chosen, name, value[rows])
            elif isinstance(value, RowState):
                setattr(chosen, name, value.select(rows))
        return chosen

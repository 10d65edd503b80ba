"""A graph as one label a word (Ezquerro, Vilares and Gómez-Rodríguez, 2024)."""

from constrained_dpsg.encodings.labels.base import Labelling
from constrained_dpsg.encodings.labels.bits import FourBits, SixBits
from constrained_dpsg.encodings.labels.brackets import Brackets
from constrained_dpsg.encodings.labels.positional import Absolute, Relative

__all__ = ["LABELLINGS", "Labelling"]

LABELLINGS: dict[str, type[Labelling]] = {
    kind.name: kind for kind in (Absolute, Relative, Brackets, FourBits, SixBits)
}

"""Every error that input can cause, and the package's warning."""


class DpsgError(Exception):
    """The base of all errors that input can cause."""


class InputError(DpsgError, ValueError):
    """A file, sentence or setting that cannot be used as it is."""


class ModelError(DpsgError):
    """A model that cannot be found, read or saved."""


class Unsatisfiable(DpsgError):
    """No legal parse meets the constraints."""


class SearchLimit(DpsgError):
    """The search for a parse that meets the constraints hit its bound."""


class DpsgWarning(UserWarning):
    """The result is complete, but something about it deserves a look."""

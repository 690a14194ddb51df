"""Does a futures model make money on unseen data, after costs? The public API is what this file exports."""

from foxhunt.api import Run, run
from foxhunt.errors import InputError
from foxhunt.version import __version__

__all__ = ["InputError", "Run", "__version__", "run"]

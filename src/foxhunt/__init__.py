"""Does a futures model make money on unseen data, after costs? The public API is what this file exports."""

from foxhunt.api import Model, Run, run
from foxhunt.errors import CheckFailed, InputError
from foxhunt.version import __version__

__all__ = ["CheckFailed", "InputError", "Model", "Run", "__version__", "run"]

"""Which code this is."""

import os
from pathlib import Path

__version__ = "0.1.0"


def commit() -> str | None:
    """That of the checkout that the package runs from, or the one that an image was built from."""
    import shutil
    import subprocess

    checkout = Path(__file__).parents[2]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return os.environ.get("FOXHUNT_COMMIT") or None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def build() -> str:
    """What a result's key knows of the code. An image's tag may move, so there the commit counts too."""
    return f"{__version__}+{built}" if (built := os.environ.get("FOXHUNT_COMMIT")) else __version__

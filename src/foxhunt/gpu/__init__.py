"""Choosing a GPU, making plain torch code fast on it, fitting training into its memory, and watching it."""

import os
from pathlib import Path

# Compiled kernels are code, so they are kept in the user's own cache and never in a shared workspace.
# torch chooses the folder when its compiler is first imported, so the variable has to be set on import.
_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
if os.access(_cache if _cache.exists() else _cache.parent, os.W_OK):
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(_cache / "foxhunt" / "compiled"))
if _compiled := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):  # Our own Triton kernels are kept with the rest.
    os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(_compiled, "triton"))

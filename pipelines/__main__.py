import sys
from pathlib import Path

from kfp.compiler import Compiler

from pipelines.walk_forward import walk_forward

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "compiled"
    Compiler().compile(walk_forward, str(folder / "walk_forward.yaml"))

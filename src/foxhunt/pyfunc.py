"""What MLflow calls to load a logged model. Its files are safetensors, so nothing is unpickled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foxhunt.api import Model


@dataclass(frozen=True)
class Positions:
    model: Model

    def predict(self, model_input: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict(model_input, start=(params or {}).get("start"))[["ts", "held", "target"]]


def _load_pyfunc(path: str) -> Positions:
    return Positions(Model(path))

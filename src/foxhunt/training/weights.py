"""A fitted model in one safetensors file, which holds no code. Its header says how to use the weights."""

import json
from typing import Any

from safetensors.torch import save
from torch import nn

from foxhunt.workspace import FORMAT, Location


def save_model(file: Location, network: nn.Module, description: dict[str, Any]) -> None:
    # Copies, because cuDNN keeps an LSTM's weights in one shared buffer, which safetensors refuses.
    tensors = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in network.state_dict().items()}
    file.write(save(tensors, {"foxhunt": json.dumps({"format": FORMAT, **description})}))

"""The network. It reads runs of consecutive windows, because variable selection depends on the bar alone."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from foxhunt.gpu.matrices import in_compute_type
from foxhunt.gpu.recompute import recomputed
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.dropout import Noise
from foxhunt.models.tft.layers import GateAddNorm, GatedResidual, InterpretableAttention, ordered, run_lstm
from foxhunt.models.tft.selection import FixedVariables, VariableSelection
from foxhunt.training.quantization import matrices, round_in_place

QUANTILES = (0.1, 0.5, 0.9)


class Runs(NamedTuple):
    """int8 codes. A run of n windows covers n + lookback - 1 bars."""

    static: Tensor  # [1, static]: one instrument, so every window has the same.
    past: Tensor  # [runs, bars, observed + known]
    future: Tensor  # [runs * n, horizon, known]


class Forecast(NamedTuple):
    quantiles: Tensor  # [windows, horizon, 3]
    attention: Tensor  # [windows, horizon, lookback + horizon]


class Tft(nn.Module):
    def __init__(self, config: TftConfig, static: int, observed: int, known: int, checkpointing: bool = False) -> None:
        super().__init__()
        width, noise = config.hidden_dim, Noise(config.dropout)
        self.lookback, self.checkpointing, self.noise = config.lookback, checkpointing, noise
        self.select_static = VariableSelection(static, width, noise, config.qat, static=True)
        self.select_past = VariableSelection(observed + known, width, noise, config.qat)
        self.select_future = VariableSelection(known, width, noise, config.qat)
        # For selection, for enrichment, and the LSTM's first hidden and cell states.
        self.contexts = nn.ModuleList(GatedResidual(width, noise.dropout(batched=False)) for _ in range(4))
        self.encoder = nn.LSTM(width, width)
        self.decoder = nn.LSTM(width, width)
        self.after_lstm = GateAddNorm(width, width, noise.dropout())
        self.enrich = GatedResidual(width, noise.dropout(), context=True)
        self.attention = InterpretableAttention(width, config.heads)
        self.after_attention = GateAddNorm(width, width, noise.dropout())
        self.feed_forward = GatedResidual(width, noise.dropout())
        self.before_output = GateAddNorm(width, width, nn.Identity())
        self.output = nn.Linear(width, len(QUANTILES))

    @torch.no_grad()
    def frozen(self, int8: bool) -> "Tft":
        """A copy for forecasting, with each variable's network replaced by its results."""
        selections = self.eval().select_static, self.select_past, self.select_future
        network = copy.deepcopy(self, {id(s.variables): FixedVariables(s.variables(int8)) for s in selections})
        round_in_place(matrices(network) if int8 else [])
        return network.eval().requires_grad_(False)

    def forward(self, runs: Runs) -> Forecast:
        past, future, state, enrichment = self._select(runs)
        encoded, decoded, windows = self._recur(past, future, state)
        return self._attend(encoded, decoded, windows, future, enrichment)

    def importance(self, runs: Runs) -> Tensor:
        """[bars, observed + known]: the weight that selection gives each variable."""
        return self.select_past(runs.past, self.contexts[0](self.select_static(runs.static)[0]))[1]

    def _select(self, runs: Runs) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        static, _ = self.select_static(runs.static)
        selection, enrichment, hidden, cell = (context(static) for context in self.contexts)
        past, _ = self.select_past(runs.past, selection, self.checkpointing)
        future, _ = self.select_future(runs.future, selection)
        # From here to the attention, time comes first, as cuDNN wants it.
        state = torch.stack([hidden, cell])[:, None].expand(-1, -1, future.shape[0], -1)
        past, future, state = (in_compute_type(x).contiguous() for x in (past, future.transpose(0, 1), state))
        return past, future, state, enrichment

    def _recurrence(self, bars: Tensor, future: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        past = bars.unfold(1, self.lookback, 1).permute(3, 0, 1, 2).flatten(1, 2)  # [lookback, windows, width]
        encoded, *last = recomputed(self.checkpointing, run_lstm, self.encoder, past, state.unbind())
        return encoded, run_lstm(self.decoder, future, last)[0], past

    def _recur(self, bars: Tensor, future: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # The compiler cannot trace cuDNN, and it would make the backward pass of `unfold` add up in no fixed order.
        # In torch 2.11 `is_exporting` is also true while compiling.
        exporting = torch.compiler.is_exporting() and not torch.compiler.is_dynamo_compiling()
        return (Tft._recurrence if exporting else _uncompiled)(self, bars, future, state)

    def _attend(self, encoded: Tensor, decoded: Tensor, past: Tensor, future: Tensor, enrichment: Tensor) -> Forecast:
        horizon = future.shape[0]
        temporal = recomputed(self.checkpointing, self._join, encoded, decoded, past, future)
        enriched = recomputed(self.checkpointing, self.enrich, temporal, enrichment)  # [windows, positions, width]
        attended, attention = self.attention(enriched, horizon)
        fused = self.feed_forward(self.after_attention(attended, enriched[:, -horizon:]))
        return Forecast(ordered(self.output(self.before_output(fused, temporal[:, -horizon:]))), attention)

    def _join(self, encoded: Tensor, decoded: Tensor, past: Tensor, future: Tensor) -> Tensor:
        return self.after_lstm(*(torch.cat(x).transpose(0, 1) for x in ([encoded, decoded], [past, future])))


_uncompiled = torch.compiler.disable(Tft._recurrence)

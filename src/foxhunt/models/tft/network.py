"""The network. It reads runs of consecutive windows, because variable selection depends on the bar alone."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from foxhunt.gpu.matrices import in_compute_type
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.layers import GateAddNorm, GatedResidual, InterpretableAttention, ordered, run_lstm
from foxhunt.models.tft.selection import VariableSelection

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
    def __init__(self, config: TftConfig, static: int, observed: int, known: int) -> None:
        super().__init__()
        width, dropout = config.hidden_dim, config.dropout
        self.lookback = config.lookback
        self.select_static = VariableSelection(static, width, dropout, context=False)
        self.select_past = VariableSelection(observed + known, width, dropout)
        self.select_future = VariableSelection(known, width, dropout)
        # For selection, for enrichment, and the LSTM's first hidden and cell states.
        self.contexts = nn.ModuleList(GatedResidual(width, dropout) for _ in range(4))
        self.encoder = nn.LSTM(width, width)
        self.decoder = nn.LSTM(width, width)
        self.after_lstm = GateAddNorm(width, width, dropout)
        self.enrich = GatedResidual(width, dropout, context=True)
        self.attention = InterpretableAttention(width, config.heads)
        self.after_attention = GateAddNorm(width, width, dropout)
        self.feed_forward = GatedResidual(width, dropout)
        self.before_output = GateAddNorm(width, width, 0.0)
        self.output = nn.Linear(width, len(QUANTILES))

    def forward(self, runs: Runs) -> Forecast:
        past, future, state, enrichment = self._select(runs)
        encoded, decoded, windows = self._recur(past, future, state)
        return self._attend(encoded, decoded, windows, future, enrichment)

    def _select(self, runs: Runs) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        static = self.select_static(runs.static)
        selection, enrichment, hidden, cell = (context(static) for context in self.contexts)
        past, future = self.select_past(runs.past, selection), self.select_future(runs.future, selection)
        # From here to the attention, time comes first, as cuDNN wants it.
        state = torch.stack([hidden, cell])[:, None].expand(-1, -1, len(future), -1)
        past, future, state = (in_compute_type(x).contiguous() for x in (past, future.transpose(0, 1), state))
        return past, future, state, enrichment

    # The compiler cannot trace cuDNN, and it would make the backward pass of `unfold` add up in no fixed order.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _recur(self, bars: Tensor, future: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        past = bars.unfold(1, self.lookback, 1).permute(3, 0, 1, 2).flatten(1, 2)  # [lookback, windows, width]
        encoded, *last = run_lstm(self.encoder, past, state.unbind())
        return encoded, run_lstm(self.decoder, future, last)[0], past

    def _attend(self, encoded: Tensor, decoded: Tensor, past: Tensor, future: Tensor, enrichment: Tensor) -> Forecast:
        horizon = len(future)
        temporal = self.after_lstm(*(torch.cat(x).transpose(0, 1) for x in ([encoded, decoded], [past, future])))
        enriched = self.enrich(temporal, enrichment)  # [windows, lookback + horizon, width]
        attended, attention = self.attention(enriched, horizon)
        fused = self.feed_forward(self.after_attention(attended, enriched[:, -horizon:]))
        return Forecast(ordered(self.output(self.before_output(fused, temporal[:, -horizon:]))), attention)

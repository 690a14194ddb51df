"""Charts as inline SVG, which shows wherever HTML does, with no script."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from foxhunt.arrays import Array
from foxhunt.judging.scores import Book
from foxhunt.trading.metrics import drawdown

COLOURS = {
    "dqn": "#d9541e",
    "tft": "#1f6fb2",
    "flat": "#9aa3ab",
    "hold": "#3d4650",
    "momentum": "#b08bc4",
    "ridge": "#4aa378",
}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foxhunt",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8eaed",
}
POINTS = 1500


def equity_chart(books: Mapping[str, Book], fold_starts: Array) -> str:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9.6, 5.4), layout="constrained")
        equity, below_peak = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        for name, book in books.items():
            rows = np.unique(np.linspace(0, len(book.pnl) - 1, POINTS).astype(int))
            times = book.bars.ts[rows].astype("datetime64[ns]")
            line = {"color": COLOURS.get(name), "linewidth": 1.8 if name in ("dqn", "tft") else 1.1}
            equity.plot(times, np.cumsum(book.pnl)[rows], label=name, **line)
            below_peak.plot(times, -drawdown(book.pnl)[rows], **line)
        for axes, label in ((equity, "P&L after costs"), (below_peak, "Drawdown")):
            _money_over_time(axes, label, fold_starts)
        figure.legend(loc="outside upper center", ncols=len(books), frameon=False)
        return _svg(figure)


def _money_over_time(axes: Axes, label: str, fold_starts: Array) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    axes.grid(visible=False, axis="x")
    for start in fold_starts.astype("datetime64[ns]"):
        axes.axvline(start, color="#c4c9cf", linewidth=0.7, linestyle=":")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]

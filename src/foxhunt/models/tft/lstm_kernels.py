"""Triton kernels that run an LSTM along whole sequences in one launch, forward and backward.

A program takes one seed and a block of rows. It keeps that seed's recurrent weights and the rows' state on the chip,
and writes only to its own rows, so there are no atomics and the same inputs give the same bits. Only the width and the
type are compiled in: one compilation serves every batch, length and number of seeds.

The gates are in torch's order: input, forget, candidate, output. The state is fp32, whatever the inputs' type.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS = 16  # The rows of one program, which is the least that a tensor core multiplies.


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _product(x, weight, total):
    return tl.dot(x.to(weight.dtype), weight, total, input_precision="ieee")


@triton.jit
def _rows(batch, H: tl.constexpr, BR: tl.constexpr, BH: tl.constexpr):
    """This program's rows [BR, 1], counted over all seeds; its units [1, BH]; and which of both exist."""
    row, unit = tl.program_id(0) * BR + tl.arange(0, BR)[:, None], tl.arange(0, BH)[None, :]
    return tl.program_id(1).to(tl.int64) * batch + row, unit, (row < batch) & (unit < H)


@triton.jit
def _weights(weight, H: tl.constexpr, BH: tl.constexpr, TRANSPOSED: tl.constexpr):
    """The recurrent weights of this program's seed, as a matrix for each gate."""
    down, across = tl.arange(0, BH)[:, None], tl.arange(0, BH)[None, :]
    exists = (down < H) & (across < H)
    first = weight + tl.program_id(1) * 4 * H * H + (across * H + down if TRANSPOSED else down * H + across)
    return (
        tl.load(first, mask=exists, other=0),
        tl.load(first + H * H, mask=exists, other=0),
        tl.load(first + 2 * H * H, mask=exists, other=0),
        tl.load(first + 3 * H * H, mask=exists, other=0),
    )


@triton.jit(do_not_specialize=["batch", "steps"])
def _forward(
    inputs, weight, hidden, cell, out, kept, batch, steps, H: tl.constexpr, BR: tl.constexpr, BH: tl.constexpr
):
    row, unit, exists = _rows(batch, H, BR, BH)
    w_i, w_f, w_g, w_o = _weights(weight, H, BH, True)
    h = tl.load(hidden + row * H + unit, mask=exists, other=0)
    c = tl.load(cell + row * H + unit, mask=exists, other=0)
    for step in range(steps):
        at = row * steps + step
        x = inputs + at * 4 * H + unit
        x_i = tl.load(x, mask=exists, other=0).to(tl.float32)
        x_f = tl.load(x + H, mask=exists, other=0).to(tl.float32)
        x_g = tl.load(x + 2 * H, mask=exists, other=0).to(tl.float32)
        x_o = tl.load(x + 3 * H, mask=exists, other=0).to(tl.float32)
        i, f = tl.sigmoid(_product(h, w_i, x_i)), tl.sigmoid(_product(h, w_f, x_f))
        g, o = _tanh(_product(h, w_g, x_g)), tl.sigmoid(_product(h, w_o, x_o))
        keep = kept + at * 5 * H + unit
        tl.store(keep, i, mask=exists)
        tl.store(keep + H, f, mask=exists)
        tl.store(keep + 2 * H, g, mask=exists)
        tl.store(keep + 3 * H, o, mask=exists)
        tl.store(keep + 4 * H, c, mask=exists)
        c = f * c + i * g
        h = o * _tanh(c)
        tl.store(out + at * H + unit, h, mask=exists)


@triton.jit(do_not_specialize=["batch", "steps"])
def _backward(
    grad, weight, kept, d_inputs, d_hidden, d_cell, batch, steps, H: tl.constexpr, BR: tl.constexpr, BH: tl.constexpr
):
    row, unit, exists = _rows(batch, H, BR, BH)
    w_i, w_f, w_g, w_o = _weights(weight, H, BH, False)
    d_h, d_c = tl.zeros((BR, BH), tl.float32), tl.zeros((BR, BH), tl.float32)
    for done in range(steps):
        at = row * steps + (steps - 1 - done)
        keep = kept + at * 5 * H + unit
        i = tl.load(keep, mask=exists, other=0)
        f = tl.load(keep + H, mask=exists, other=0)
        g = tl.load(keep + 2 * H, mask=exists, other=0)
        o = tl.load(keep + 3 * H, mask=exists, other=0)
        c = tl.load(keep + 4 * H, mask=exists, other=0)
        d_h += tl.load(grad + at * H + unit, mask=exists, other=0).to(tl.float32)
        squashed = _tanh(f * c + i * g)
        d_c += d_h * o * (1 - squashed * squashed)
        d_i, d_f = d_c * g * i * (1 - i), d_c * c * f * (1 - f)
        d_g, d_o = d_c * i * (1 - g * g), d_h * squashed * o * (1 - o)
        d_x = d_inputs + at * 4 * H + unit
        tl.store(d_x, d_i, mask=exists)
        tl.store(d_x + H, d_f, mask=exists)
        tl.store(d_x + 2 * H, d_g, mask=exists)
        tl.store(d_x + 3 * H, d_o, mask=exists)
        d_h = _product(d_i, w_i, tl.zeros((BR, BH), tl.float32))
        d_h = _product(d_o, w_o, _product(d_g, w_g, _product(d_f, w_f, d_h)))
        d_c *= f
    tl.store(d_hidden + row * H + unit, d_h, mask=exists)
    tl.store(d_cell + row * H + unit, d_c, mask=exists)


def options(width: int) -> dict[str, int]:
    """What the kernels are compiled with for this width."""
    block = max(triton.next_power_of_2(width), 16)
    return {"H": width, "BR": ROWS, "BH": block, "num_warps": min(block // 8, 8), "num_stages": 1}


def forward(inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the hidden states, and what `backward` needs: each step's gates and the cell state before it."""
    (seeds, batch, steps, _), width = inputs.shape, weight.shape[-1]
    out, kept = inputs.new_empty(seeds, batch, steps, width), cell.new_empty(seeds, batch, steps, 5 * width)
    _forward[triton.cdiv(batch, ROWS), seeds](inputs, weight, hidden, cell, out, kept, batch, steps, **options(width))
    return out, kept


def backward(grad: Tensor, weight: Tensor, kept: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the inputs, and of the first hidden and cell states."""
    seeds, batch, steps, width = grad.shape
    d_inputs = grad.new_empty(seeds, batch, steps, 4 * width)
    d_state = [grad.new_empty(seeds, batch, width, dtype=torch.float32) for _ in range(2)]
    _backward[triton.cdiv(batch, ROWS), seeds](grad, weight, kept, d_inputs, *d_state, batch, steps, **options(width))
    return d_inputs, *d_state

"""Linear layers, tuned for one large product or for the same weights at every step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from captionrl.kernels.cpu import fused, on_cpu
from captionrl.kernels.deferred import Deferred, Tape

# torch sends fp32 products to MKL, which runs at half of oneDNN's rate on AMD processors.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
TYPICAL_ROWS = 256
ALIGNMENT = 16  # A GPU's fast products and loads need rows that begin at multiples of this many elements.


def round_rows(count: int, like: Tensor) -> int:
    """oneDNN compiles a kernel for each new shape, which takes about as long as the product. So few are used."""
    step = max(4, 1 << max(0, count.bit_length() - 5))
    return -(-count // step) * step if ONEDNN and fused(like) else count


def pad_rows(*parts: Tensor) -> Tensor:
    """The parts joined by row, with rows of zeros up to `round_rows`."""
    count = sum(map(len, parts))
    if extra := round_rows(count, parts[0]) - count:
        parts = (*parts, parts[0].new_zeros(extra, *parts[0].shape[1:]))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _aligned(like: Tensor, rows: int, columns: int) -> Tensor:
    return like.new_empty(rows, -(-columns // ALIGNMENT) * ALIGNMENT)[:, :columns]


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    if right.is_mkldnn or (ONEDNN and fused(left) and left.numel()):
        weight = right if right.is_mkldnn else right.t()
        return torch.ops.mkldnn._linear_pointwise(left, weight, bias, "none", [], "")
    left = left.detach()
    out = _aligned(left, len(left), right.shape[1]) if not on_cpu(left) and right.shape[1] % ALIGNMENT else None
    return torch.mm(left, right, out=out) if bias is None else torch.addmm(bias, left, right, out=out)


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left [n, k] @ right [k, m] + bias, without autograd. `right` may come from `packed`."""
    return _product(pad_rows(left), right, bias)[: len(left)].detach()  # Not a view, so it can change in place.


def packed(right: Tensor) -> Tensor:
    """`right` in the layout that many products read fastest: oneDNN's blocks, or aligned rows on a GPU."""
    right = right.detach()
    if not on_cpu(right) and right.stride(1) == 1 and right.stride(0) % ALIGNMENT:
        return _aligned(right, *right.shape).copy_(right)
    return torch.ops.mkldnn._reorder_linear_weight(right.t(), TYPICAL_ROWS) if ONEDNN and fused(right) else right


def parameter_gradients(inputs: Sequence[Tensor], grads: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Of the weight and the bias, in one product over the rows of all parts."""
    rows = pad_rows(*inputs)
    if not on_cpu(rows):
        joined = pad_rows(*grads)
        return _product(rows.t(), joined), joined.sum(0)
    columns = rows.new_empty(rows.shape[1] + 1, len(rows))
    columns[:-1], columns[-1] = rows.t(), 1  # A copy transposes in blocks, ten times as fast as `cat` would.
    both = _product(columns, pad_rows(*grads))
    return both[:-1], both[-1]


class _Once(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        grad = grad.contiguous()
        return product(grad, weight.t()) if ctx.needs_input_grad[0] else None, *parameter_gradients([inputs], [grad])


class Linear(nn.Module):
    """Like `nn.Linear`, but the weight is [inputs, outputs], the layout in which its gradient comes out fastest."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        return _Once.apply(inputs.flatten(0, -2), self.weight, self.bias).unflatten(0, inputs.shape[:-1])


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, link: Tensor, layer: "Repeated") -> Tensor:
        ctx.save_for_backward(inputs)
        ctx.layer = layer
        return product(inputs, layer.weight, layer.bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        ctx.layer.tape.append((ctx.saved_tensors[0].detach(), grad))
        return product(grad, ctx.layer.transposed) if ctx.needs_input_grad[0] else None, None, None


class Repeated:
    """A layer for one pass of a recurrence: its weights are packed once, and their gradient is one product."""

    def __init__(self, layer: Linear) -> None:
        self.weight, self.bias = packed(layer.weight), layer.bias.detach()
        self._link = None
        if torch.is_grad_enabled():
            self.transposed = packed(layer.weight.t())
            self.tape: Tape = []
            self._link = Deferred.apply(self.tape, parameter_gradients, layer.weight, layer.bias)

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._link is None:
            return product(inputs, self.weight, self.bias)
        return _Step.apply(inputs, self._link, self)

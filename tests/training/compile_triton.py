"""python -m tests.training.compile_triton CAPABILITY

Compiles every Triton kernel to a GPU's machine code, with the arguments that the library passes, and runs none. It is a
program of its own, as Triton chooses between its compiler and its interpreter when it is imported.
"""

import sys
from itertools import product
from unittest.mock import Mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from captionrl.kernels import gpu
from captionrl.kernels.attention import AdditiveAttention
from captionrl.kernels.choice import draw
from captionrl.kernels.dot_attention import attend_once
from captionrl.kernels.linear import Linear
from captionrl.kernels.lstm import lstm_cell
from captionrl.kernels.softmax import word_log_probs

SIZES = [(196, 512, 9489), (1, 1, 2)]  # Regions, width and words. Triton makes a constant of any 1.


def launch_all(dtype, regions, width, words):
    def leaf(*shape):
        return torch.zeros(shape, dtype=dtype, requires_grad=True)

    rows, mask = torch.arange(2), torch.ones(2, regions, dtype=torch.bool)
    attention = AdditiveAttention(leaf(2, regions, width), leaf(2, regions, width), leaf(width), mask)
    outputs = [
        attention(leaf(2, width), rows)[0],
        *(lstm_cell(leaf(2, gates * width), torch.zeros(2, width))[0] for gates in (4, 5)),
        word_log_probs(leaf(2, width), Linear(width, words).to(dtype), rows[:, None])[0],
    ]
    sum(output.sum() for output in outputs).backward()
    with torch.no_grad():
        attend_once(leaf(2, width), leaf(2, regions, 2 * width), min(8, width), rows, mask)
        draw(leaf(2, words), rows, torch.zeros(2))


def compile_only(kernel, *arguments, run=triton.JITFunction.run, **options):
    assert run(kernel, *arguments, **options | {"warmup": True}).asm["cubin"]
    print(f"{kernel.fn.__module__}.{kernel.__name__}")


if __name__ == "__main__":
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    triton.runtime.driver.set_active(Mock(get_current_target=lambda: target, get_current_device=lambda: 0))
    triton.JITFunction.run, gpu.in_triton = compile_only, lambda tensor: True
    for dtype, sizes in product((torch.bfloat16, torch.float32), SIZES):
        launch_all(dtype, *sizes)

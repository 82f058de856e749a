"""Triton twins of the CPU's loops. They sum in fp32 and use no atomics, so a run repeats bit for bit.

Only `kernels.gpu` imports them, as Triton comes only with torch's CUDA builds.
"""

"""Triton twins of the CPU's loops. They sum in fp32 and use no atomics, whose order would vary between runs.

Only `kernels.gpu` imports them, as Triton comes only with torch's CUDA builds.
"""

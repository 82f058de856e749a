"""The few tensor operations that decide speed.

Each is defined in plain torch, which is what runs on a GPU. On the CPU a fused numba loop takes its place, and
the tests hold the two equal, gradients included.
"""

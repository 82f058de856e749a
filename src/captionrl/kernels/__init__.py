"""The few tensor operations that decide speed.

Each is defined in plain torch. A fused loop takes its place where one can run: numba's on the CPU, and its twin in
`cuda`, written in Triton, on a GPU. The tests hold all three equal, gradients included.
"""

"""Frozen image encoders and the HDF5 store of their output."""

"""Reinforcement learning for image captioners."""

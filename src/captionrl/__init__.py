"""Reinforcement learning for image captioners."""

from pkgutil import resolve_name
from typing import Any

__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """`Captioner` brings in torch, so it is imported only when asked for."""
    if name == "Captioner":
        return resolve_name("captionrl.inference.captioner:Captioner")
    raise AttributeError(f"module 'captionrl' has no attribute {name!r}")

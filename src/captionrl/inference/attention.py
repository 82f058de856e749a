"""Draws where a model looked for each word."""

import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from captionrl.data.images import decode

SIDE, COLUMNS = 320, 5


def draw_attention(photo: Path, looks: list[tuple[str, Tensor]], target: Path) -> None:
    """A panel for each word, bright where its attention is largest."""
    picture = decode(photo, SIDE)
    picture.thumbnail((SIDE, SIDE))
    rows = math.ceil((1 + len(looks)) / COLUMNS)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((2 * COLUMNS, rows * (0.35 + 2 * picture.height / SIDE)), layout="constrained")
        for number, (word, weights) in enumerate([("", None), *looks], 1):
            pixels = np.asarray(picture) / 255
            if weights is not None:
                share = Image.fromarray((weights / weights.max()).numpy()).resize(
                    picture.size, Image.Resampling.BILINEAR
                )
                pixels = pixels * (0.15 + 0.85 * np.asarray(share).clip(0, 1)[:, :, None])
            axes = figure.add_subplot(rows, COLUMNS, number, title=word)
            axes.imshow(pixels)
            axes.set_axis_off()
        target.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(target, dpi=110)

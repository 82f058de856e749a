"""The demo's data: pictures of coloured shapes, captioned in varying words and laid out like COCO."""

import math
import random
from collections.abc import Mapping
from pathlib import Path

from PIL import Image, ImageDraw

from captionrl.data.karpathy import FILE_NAME
from captionrl.files import write_json

SIDE = 128
COLOURS = {"red": (220, 30, 30), "green": (30, 170, 50), "blue": (30, 70, 230), "yellow": (245, 215, 20)}
BACKGROUNDS = {"black": (15, 15, 15), "white": (245, 245, 245)}
SHAPES = {"circle": [1.0] * 48, "triangle": [1.15] * 3, "square": [1.1] * 4, "star": [1.2, 0.5] * 5}  # Corners' radii.
NUMBERS = ("one", "two", "three")
# Like people, most captions leave something out. Likelihood then favours short captions, and CIDEr complete ones.
WORDINGS = {
    "{number} {shapes}": 3,
    "{number} {colour} {shapes}": 3,
    "{number} {shapes} on a {background} background": 2,
    "{number} {colour} {shapes} on a {background} background": 3,
    "a picture of {number} {colour} {shapes} on a {background} background": 2,
    "a {background} background with {number} {colour} {shapes}": 2,
    "a drawing of {number} {colour} {shapes} on {background}": 1,
}


def draw_scene(chance: random.Random) -> tuple[Image.Image, list[str]]:
    colour, background, shape = (chance.choice(list(options)) for options in (COLOURS, BACKGROUNDS, SHAPES))
    count = chance.randint(1, len(NUMBERS))
    picture = Image.new("RGB", (SIDE, SIDE), BACKGROUNDS[background])
    for column, row in chance.sample([(1, 1), (1, 3), (3, 1), (3, 3)], count):
        x, y = (SIDE / 4 * place + chance.uniform(-4, 4) for place in (column, row))
        size, turn = chance.uniform(18, 23), chance.uniform(0, math.tau)
        corners = [(size * radius, turn + math.tau * n / len(SHAPES[shape])) for n, radius in enumerate(SHAPES[shape])]
        ImageDraw.Draw(picture).polygon(
            [(x + r * math.cos(a), y + r * math.sin(a)) for r, a in corners], COLOURS[colour]
        )
    facts = {
        "number": NUMBERS[count - 1],
        "colour": colour,
        "background": background,
        "shapes": shape + "s" * (count > 1),
    }
    return picture, [
        wording.format(**facts) for wording in chance.choices(list(WORDINGS), list(WORDINGS.values()), k=5)
    ]


def write_scenes(sizes: Mapping[str, int], seed: int, folder: Path) -> None:
    chance, entries = random.Random(seed), []
    for number, split in enumerate((name for name in sorted(sizes) for _ in range(sizes[name])), 1):
        picture, captions = draw_scene(chance)
        part = "train2014" if split == "train" else "val2014"
        name = f"COCO_{part}_{number:012}.jpg"
        (folder / part).mkdir(parents=True, exist_ok=True)
        picture.save(folder / part / name, quality=92)
        sentences = [{"raw": f"{caption.capitalize()}.", "tokens": caption.split()} for caption in captions]
        entries.append({"cocoid": number, "filepath": part, "filename": name, "split": split, "sentences": sentences})
    write_json(folder / FILE_NAME, {"images": entries})

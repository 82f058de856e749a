"""The captions that the parser learns from: people's, and faulty ones of the kinds that a captioner samples."""

from collections.abc import Callable, Sequence
from random import Random

from captionrl.data.karpathy import Image
from captionrl.data.ptb import tokenize
from captionrl.data.vocabulary import SPECIAL_WORDS, UNK

Words = list[str]


def cut_short(words: Words, other: Words, random: Random) -> Words:
    return words[: random.randint(1, len(words))]


def loop(words: Words, other: Words, random: Random) -> Words:
    """Say a stretch of the caption again, up to four more times."""
    end = random.randint(1, len(words))
    start = random.randrange(max(0, end - 6), end)
    return words[:end] + words[start:end] * random.randint(1, 4) + words[end:]


def splice(words: Words, other: Words, random: Random) -> Words:
    return cut_short(words, other, random) + other[random.randrange(len(other)) :]


def garble(words: Words, other: Words, random: Random) -> Words:
    """Drop about a quarter of the words, or put UNK or a stray word in their place."""
    garbled: Words = []
    for word in words:
        slips: tuple[Words, ...] = ([], [SPECIAL_WORDS[UNK]], [random.choice(other)], [random.choice(other)])
        garbled += random.choice(slips) if random.random() < 0.25 else [word]
    return garbled or words


FAULTS: tuple[Callable[[Words, Words, Random], Words], ...] = (cut_short, loop, splice, garble)


def training_captions(images: Sequence[Image]) -> list[Words]:
    """Rewards see Karpathy's tokens, and scoring sees PTB's, which keep "'s" and hyphens. Images take turns."""
    training = [image for image in images if image.split == "train"]
    as_scored = [tokenize(raw) for image in training[1::2] for raw in image.raw]
    return [tokens for image in training[::2] for tokens in image.tokens] + as_scored


def choose_captions(captions: Sequence[Words], fluent: int, faulty: int, seed: int) -> list[Words]:
    """Draw up to `fluent` captions as they are, and `faulty` more with one fault each."""
    random = Random(seed)
    pool = [caption for caption in captions if caption]
    chosen = random.sample(pool, min(fluent, len(pool)))
    return chosen + [random.choice(FAULTS)(random.choice(pool), random.choice(pool), random) for _ in range(faulty)]

"""Captions with their dependency trees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from captionrl.files import load_arrays, read_json, save_arrays, write_json
from captionrl.metrics.spice.syntax import Captions, Trees

TREEBANK_FORMAT = 1

Token = tuple[str, int, int, int]  # Word, tag, head, label.


@dataclass(frozen=True)
class Treebank:
    words: list[str]
    captions: Captions
    trees: Trees

    @classmethod
    def collect(cls, captions: Iterable[Sequence[Token]]) -> "Treebank":
        ids: dict[str, int] = {}
        numbers, lengths = [], [0]
        for caption in captions:
            lengths.append(len(caption))
            for word, *syntax in caption:
                numbers += [ids.setdefault(word, len(ids)), *syntax]
        tokens, *trees = np.array(numbers, dtype=np.int32).reshape(-1, 4).T.copy()
        return cls(list(ids), Captions(tokens, np.cumsum(lengths, dtype=np.int64)), Trees(*trees))

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", self.words)
        save_arrays(folder, self.captions._asdict() | self.trees._asdict(), TREEBANK_FORMAT)

    @classmethod
    def load(cls, folder: Path) -> "Treebank":
        arrays = load_arrays(folder, TREEBANK_FORMAT)
        captions, trees = ([arrays[name] for name in kind._fields] for kind in (Captions, Trees))
        return cls(read_json(folder / "words.json"), Captions(*captions), Trees(*trees))

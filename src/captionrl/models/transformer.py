"""A Transformer (Vaswani et al., 2017) from regions to words, with norms before each part and a key-value cache.

Dropout falls on the inputs and on each part's output, and not on attention weights or inside the feed-forward part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from captionrl.config.decoders import TransformerOptions
from captionrl.kernels.dot_attention import attend_all, attend_once
from captionrl.kernels.linear import Linear, Repeated
from captionrl.kernels.rows import grouped, take_rows
from captionrl.models.base import Decoder, State
from captionrl.models.dropout import Drop
from captionrl.models.packing import Packing

Apply = Callable[[Linear], Callable[[Tensor], Tensor]]  # A layer as it is, or packed for many steps.


class Block(nn.Module):
    def __init__(self, name: str, width: int, sees_regions: bool) -> None:
        super().__init__()
        self.name, self.width = name, width
        self.own_norm, self.own, self.own_out = nn.LayerNorm(width), Linear(width, 3 * width), Linear(width, width)
        if sees_regions:
            self.cross_norm, self.cross_out = nn.LayerNorm(width), Linear(width, width)
            self.cross_query, self.cross_table = Linear(width, width), Linear(width, 2 * width)
        self.feed_norm, self.feed = nn.LayerNorm(width), Linear(width, 4 * width)
        self.feed_out = Linear(4 * width, width)

    def forward(
        self,
        stream: Tensor,
        drop: Drop,
        attend_own: Callable[[Tensor, Tensor], Tensor],
        attend_regions: Callable[[Tensor], Tensor] | None = None,
        use: Apply = lambda layer: layer,
    ) -> Tensor:
        """`attend_own` takes the queries and the table of the stream's own rows."""
        mixed = attend_own(*use(self.own)(self.own_norm(stream)).split([self.width, 2 * self.width], -1))
        stream = stream + drop(f"{self.name}/own", use(self.own_out)(mixed))
        if attend_regions:
            mixed = attend_regions(use(self.cross_query)(self.cross_norm(stream)))
            stream = stream + drop(f"{self.name}/cross", use(self.cross_out)(mixed))
        return stream + drop(f"{self.name}/feed", use(self.feed_out)(use(self.feed)(self.feed_norm(stream)).relu()))


class Grid:
    """Moves tokens [tokens, width] to their own cells of [rows, columns, width], and back."""

    def __init__(self, rows: Tensor, columns: Tensor, height: int, width: int | None) -> None:
        self._shape = (height, width or int(columns.max()) + 1)
        self._cells = rows * self._shape[1] + columns

    def spread(self, tokens: Tensor) -> Tensor:
        grid = tokens.new_zeros(self._shape[0] * self._shape[1], tokens.shape[1])
        return grid.index_copy_(0, self._cells, tokens).unflatten(0, self._shape)

    def take(self, grid: Tensor) -> Tensor:
        return take_rows(grid.flatten(0, 1), self._cells)


@dataclass(frozen=True)
class Memory:
    tables: list[Tensor]  # For each layer, the regions' keys and values [images, regions, 2 width].
    mask: Tensor | None
    packed: Apply


class Transformer(Decoder):
    features = "spatial"
    fixed_shapes = True

    def __init__(self, channels: int, vocabulary: int, width: int, **options: int) -> None:
        super().__init__(channels, vocabulary, width)
        shape = TransformerOptions(**options)
        self.heads = shape.heads
        self.regions = Linear(channels, width)
        self.words = nn.Parameter(torch.randn(vocabulary, width))
        self.region_blocks = nn.ModuleList(Block(f"regions{n}", width, False) for n in range(shape.region_layers))
        self.word_blocks = nn.ModuleList(Block(f"words{n}", width, True) for n in range(shape.layers))
        self.region_norm, self.word_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    @torch.no_grad()
    def quick_start(self, counts: Tensor) -> None:
        super().quick_start(counts)
        self.words.mul_(0.5)

    def project(self, features: Tensor) -> Tensor:
        return self.regions(features).relu()

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        regions, mask = self.regions_and_mask(embedded)
        stream = drop("regions", regions)
        for block in self.region_blocks:
            stream = block(stream, drop, lambda queries, table: attend_all(queries, table, self.heads, mask))
        stream = self.region_norm(stream)
        tables = [block.cross_table(stream) for block in self.word_blocks]  # type: ignore[operator]
        return Memory(tables, mask, cache(Repeated))

    def start(self, memory: Memory, images: Tensor) -> State:
        """It carries each layer's cache [rows, words read, 2 width]."""
        hidden = self.words.new_zeros(len(images), self.width)
        return State(images, hidden, (hidden.new_empty(len(images), 0, 2 * self.width),) * len(self.word_blocks))

    def _read(self, words: Tensor, positions: Tensor | int, drop: Drop) -> Tensor:
        columns = torch.arange(self.width, device=words.device)
        rates = 10_000 ** (-(columns - columns % 2) / self.width)
        angles = rates * (positions[:, None] if isinstance(positions, Tensor) else positions)
        waves = (angles + columns % 2 * torch.pi / 2).sin()  # Sines and cosines in turn.
        return drop("words", take_rows(self.words, words) + waves.to(self.words.dtype))

    @torch.no_grad()
    def step(self, memory: Memory, state: State, words: Tensor, drop: Drop) -> State:
        caches: list[Tensor] = []
        looks: list[Tensor] = []

        def attend_own(queries: Tensor, table: Tensor) -> Tensor:
            caches.append(torch.cat([state.carried[len(caches)], table[:, None]], 1))
            return attend_once(queries, caches[-1], self.heads)[0]

        def attend_regions(queries: Tensor) -> Tensor:
            mixed, weights = attend_once(queries, memory.tables[len(looks)], self.heads, state.images, memory.mask)
            looks.append(weights)
            return mixed

        stream = self._read(words, state.carried[0].shape[1], drop)
        for block in self.word_blocks:
            stream = block(stream, drop, attend_own, attend_regions, memory.packed)
        return State(state.images, self.word_norm(stream), tuple(caches), looks[-1])

    def teacher_force(self, memory: Memory, packing: Packing, images: Tensor, drop: Drop) -> Tensor:
        """Only attention sees padding: tokens are laid out by caption, or by image so that no region is copied."""
        tables, owners = iter(memory.tables), images[packing.captions]
        by_caption = Grid(packing.captions, packing.positions, len(images), len(packing.sizes))
        order, starts = grouped(owners, len(memory.tables[0]))
        by_image = Grid(owners, order.argsort() - starts[owners], len(memory.tables[0]), packing.crowd)

        def attend_own(queries: Tensor, table: Tensor) -> Tensor:
            return by_caption.take(
                attend_all(by_caption.spread(queries), by_caption.spread(table), self.heads, causal=True)
            )

        def attend_regions(queries: Tensor) -> Tensor:
            return by_image.take(attend_all(by_image.spread(queries), next(tables), self.heads, memory.mask))

        stream = self._read(packing.inputs, packing.positions, drop)
        for block in self.word_blocks:
            stream = block(stream, drop, attend_own, attend_regions)
        return self.word_norm(stream)

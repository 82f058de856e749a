"""What an objective is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from captionrl.config.methods import Method
from captionrl.data.references import References
from captionrl.data.vocabulary import EOS
from captionrl.decoding.policy import Scored, score
from captionrl.decoding.sampling import FREE, sample
from captionrl.kernels.cpu import on_cpu
from captionrl.models.base import Decoder
from captionrl.models.dropout import Dropout
from captionrl.models.packing import token_counts
from captionrl.randomness import Randomness

_REWARD_THREAD = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Task:
    references: References
    reward: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (tokens, image indices) to one number each
    max_length: int


class Batch:
    """The images of one step, with `samples` captions each. Tensors of captions are [images × samples, ...]."""

    def __init__(
        self,
        model: Decoder,
        task: Task,
        method: Method,
        features: Tensor,
        rows: np.ndarray,
        random: Randomness,
        epoch: float,
        weight: float = 1,
    ) -> None:
        self.model, self.task, self.features, self.random = model, task, features, random
        self.rows = rows  # Each image's index in the data set.
        self.epoch = epoch  # Negative while a baseline warms up.
        self.weight = weight  # 0 for a filler, which keeps a process in step with the others.
        self.samples = method.samples
        self.captions = torch.arange(len(rows) * self.samples, device=features.device)
        self.images = self.captions // self.samples
        self.dropout = Dropout(method.dropout, self.samples, task.max_length, random)
        self.scored: Scored | None = None  # The latest, for the entropy bonus and the KL term.
        self.at_start: Scored | None = None  # The same under the starting model.

    @cached_property
    def embedded(self) -> Tensor:
        return self.model.embed(self.features)

    def weights_changed(self) -> None:
        self.__dict__.pop("embedded", None)
        self.scored = None

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """[captions, length, *shape]."""
        return self.random.uniform(purpose, self.samples, self.task.max_length, *shape).flatten(0, 1)

    def references(self) -> Tensor:
        chance, vocabulary = self.random.uniform("references").cpu().numpy(), len(self.model.output.bias)
        tokens = self.task.references.pick(self.rows, self.samples, chance, vocabulary, self.task.max_length)
        return torch.from_numpy(tokens).to(self.features.device)

    def sample(self, plan: Tensor | None = None, counts: Tensor | None = None) -> Tensor:
        """Draw captions from the policy: whole, or just the FREE words of `plan`."""
        uniforms = self.uniform("words")
        plan = torch.full_like(uniforms, FREE, dtype=torch.int64) if plan is None else plan
        limits = [] if counts is None else [counts]
        return sample(self.model, self.embedded, self.dropout, self.images, self.captions, plan, uniforms, *limits)

    def score(self, tokens: Tensor, inputs: Tensor | None = None) -> Scored:
        """Log-probabilities with gradient, under the very policy that `sample` draws from."""
        self.scored = score(self.model, self.embedded, self.dropout, self.images, tokens, inputs)
        return self.scored

    def reward(self, tokens: Tensor, images: Tensor | None = None) -> Tensor:
        """[rows]. `images` are needed for other rows than the batch's own captions."""
        return self._reward(*self._on_host(tokens, images)).to(tokens.device)

    def reward_and_score(self, tokens: Tensor, images: Tensor | None = None) -> tuple[Tensor, Scored]:
        """The reward of every row, and `score` of the first rows, which are the batch's own captions."""
        own = tokens[: len(self.captions)]
        if on_cpu(tokens):
            return self.reward(tokens, images), self.score(own)
        pending = _REWARD_THREAD.submit(self._reward, *self._on_host(tokens, images))  # Hidden behind the GPU's work.
        scored = self.score(own)
        return pending.result().to(tokens.device), scored

    def _on_host(self, tokens: Tensor, images: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
        return tokens.cpu().numpy(), self.rows[(self.images if images is None else images).cpu().numpy()]

    def _reward(self, tokens: np.ndarray, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self.task.reward(tokens, rows)).float()


@dataclass(frozen=True)
class Update:
    """The loop divides the sum of `loss` by the sum of `count`, over all parts of the batch, and takes a step."""

    loss: Tensor
    count: Tensor | int
    logs: dict[str, Tensor | float]


Settings = TypeVar("Settings", bound=Method)


class Objective(nn.Module, ABC, Generic[Settings]):
    """Its own parameters, such as a baseline's, are trained and saved with the run."""

    settings: ClassVar[type[Method]] = Method  # Of an objective that is named as `module:Class`.
    warmup_steps = 0  # Before the first epoch.

    def __init__(self, method: Settings, width: int) -> None:
        super().__init__()
        self.method = method

    @abstractmethod
    def updates(self, batch: Batch) -> Iterator[Update]:
        """The weights change after each update that is yielded."""

    def update(self, loss: Tensor, tokens: Tensor, entropy: Tensor, **logs: Tensor | float) -> Update:
        """`loss` is summed over the captions `tokens`. Tensors in `logs` are averaged."""
        count = token_counts(tokens).sum() if self.method.average == "tokens" else len(tokens)
        logs |= {"entropy": entropy, "length": (tokens != EOS).sum(1)}
        means = {
            key: value.detach().float().mean() if isinstance(value, Tensor) else value for key, value in logs.items()
        }
        return Update(loss, count, means)

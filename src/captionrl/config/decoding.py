"""How a finished model chooses its captions."""

from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from captionrl.config.strict import Strict

MAX_BEAM = 64


class Decoding(Strict):
    length_penalty: float = Field(0, ge=0, le=10)
    """Beam search ranks captions by log-probability / tokens to this power. Higher values favour longer ones."""
    clean_endings: bool = False
    """Beam search rules out ending on an English function word. That hides a hacked reward and does not mend it."""
    top_k: PositiveInt | None = None
    """Sample, in place of beam search, from this many most likely words."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Sample from the fewest words that hold this share of the probability. 1 samples from all."""
    temperature: float = Field(1, ge=0.01, le=100)
    """Divides the logits when sampling."""
    seed: NonNegativeInt = 0
    """Seeds the sampling."""
    n_best: int = Field(1, ge=1, le=MAX_BEAM)
    """Captions for each image, from a beam at least as wide or as separate samples. The first is scored."""

    @property
    def samples(self) -> bool:
        return self.top_k is not None or self.top_p is not None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.samples and (self.length_penalty or self.clean_endings):
            raise ValueError("length_penalty and clean_endings are for beam search, but top_k or top_p is set")
        if not self.samples and self.temperature != 1:
            raise ValueError("temperature is for sampling, so set top_k or top_p as well")
        return self

"""Settings of the training methods: those of the loop, then each objective's own."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from captionrl.config.plugins import load_class
from captionrl.config.strict import Strict, check, unknown
from captionrl.errors import UserError


class Method(Strict):
    objective: str
    """`xe`, `scst`, `ppo`, `reinforce`, `mixer`, `rollouts`, or your own as `module:Class`."""
    label: str | None = None
    """The name in tables and plots."""
    start: str | None = "xe"
    """The method whose best checkpoint this one starts from."""
    reward: str = "cider"
    """An entry of `rewards`. The run keeps the checkpoint that scores best on it."""
    epochs: PositiveInt
    """Passes over the training images."""
    batch: PositiveInt = 64
    """Images in a step."""
    samples: PositiveInt = 5
    """Captions for each image in a step."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """`adam` or `sgd`."""
    learning_rate: PositiveFloat
    """At the start of the run."""
    decay: float = Field(1.0, gt=0, le=1)
    """Multiplies the learning rate every `decay_every` epochs."""
    decay_every: PositiveInt = 3
    """Epochs between cuts of the learning rate."""
    dropout: float = Field(0.5, ge=0, le=0.95)
    """The share of units dropped."""
    clip: PositiveFloat | None = 0.1
    """Each element of the gradient is clipped to plus or minus this. Null clips nothing."""
    average: Literal["tokens", "captions"] = "tokens"
    """What the summed loss is divided by: the number of `tokens` or of `captions`."""
    validations: PositiveInt = 1
    """Validations in an epoch."""
    micro_batch: PositiveInt | None = None
    """Images computed at once. Lower it to fit in memory: the update stays the same."""


class CrossEntropy(Method):
    start: str | None = None
    """Null starts from fresh weights."""
    sampling_step: float = Field(0.05, ge=0, le=1)
    """Scheduled sampling rises by this every `sampling_every` epochs."""
    sampling_every: PositiveInt = 5
    """Epochs between rises of scheduled sampling."""
    sampling_max: float = Field(0.25, ge=0, le=1)
    """The largest share of inputs that the model draws itself."""


class ProximalPolicy(Method):
    updates: PositiveInt = 4
    """Gradient updates on each batch of samples."""
    epsilon: PositiveFloat | None = 0.2
    """Ratios are clipped to 1 ± epsilon. Null clips nothing."""


class Reinforce(Method):
    baseline: Literal["none", "constant", "linear", "mlp"] = "linear"
    """`none`, `constant`, or `linear` or `mlp`, which are learned from the detached hidden state."""
    constant: float = 0.5
    """The value of a constant baseline."""
    baseline_learning_rate: PositiveFloat = 1e-3
    """Adam's rate for a learned baseline."""
    baseline_warmup: NonNegativeInt = 200
    """Steps that fit a learned baseline before the policy moves."""


class Mixer(Reinforce):
    prefix_start: NonNegativeInt | None = None
    """Words trained by cross-entropy in the first epochs. Null is the model's `max_length`."""
    prefix_step: PositiveInt = 2
    """The prefix shrinks by this many words every `prefix_every` epochs."""
    prefix_every: PositiveFloat = 5
    """Epochs between cuts of the prefix."""


class Rollouts(Reinforce):
    baseline: Literal["none", "constant", "linear", "mlp"] = "mlp"
    """As for `reinforce`, but fitted to Q."""
    continuations: PositiveInt = 3
    """K: continuations that estimate Q for each word."""
    top_words: NonNegativeInt = 0
    """The most likely words at each position, which are summed over exactly. The rest are sampled."""
    max_rows: PositiveInt = 16_384
    """Continuations decoded at once, which bounds memory."""


OBJECTIVES: dict[str, type[Method]] = {
    "xe": CrossEntropy,
    "scst": Method,
    "ppo": ProximalPolicy,
    "reinforce": Reinforce,
    "mixer": Mixer,
    "rollouts": Rollouts,
}


def settings_class(objective: str) -> type[Method]:
    """A user's objective names its own in the attribute `settings`."""
    return OBJECTIVES.get(objective) or getattr(load_class(objective, object), "settings", Method)


def method_for(model: str, section: str, name: str, entry: dict[str, Any]) -> Method:
    """Validate `<section>.<name>` for one model. Any value may be a table by model, with a `default`."""
    values = {}
    for key, value in entry.items():
        if not isinstance(value, dict):
            values[key] = value
        elif model in value or "default" in value:
            values[key] = value.get(model, value.get("default"))
        else:
            raise UserError(f"{section}.{name}.{key}: has neither '{model}' nor 'default'")
    if (objective := str(values.get("objective"))) not in OBJECTIVES and ":" not in objective:
        raise UserError(f"{section}.{name}.objective: {unknown('objective', objective, OBJECTIVES)}")
    return check(settings_class(objective), values, section, name)

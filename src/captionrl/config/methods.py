"""Settings of the training methods: those of the loop, then each objective's own."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from captionrl.config.plugins import load_class
from captionrl.config.strict import Strict


class Method(Strict):
    objective: str
    """`xe`, `scst`, `ppo`, `reinforce`, `mixer`, `rollouts`, `rloo`, `grpo`, or your own as `module:Class`."""
    label: str | None = None
    """The name in tables and plots."""
    start: str | None = "xe"
    """The method whose best checkpoint this one starts from."""
    sharpen: PositiveFloat = 1
    """Multiplies that checkpoint's logits. Above 1, RL need not spend its first epochs on lowering the entropy."""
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
    warmup: NonNegativeFloat = 0
    """Epochs over which the learning rate first rises from 0."""
    weight_decay: NonNegativeFloat = 0
    """Each update shrinks the weights by this times the learning rate."""
    moving_average: float = Field(0, ge=0, lt=1)
    """Validates and keeps a moving average of the weights, of which this share survives each update."""
    entropy_bonus: NonNegativeFloat = 0
    """Rewards the entropy of each next word by this much."""
    kl_weight: NonNegativeFloat = 0
    """Penalises each token's divergence from the starting model by this much."""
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
    against: str | None = None
    """The method of the same model that tables test this one against. Null is `start`."""
    choose: bool = False
    """With lists of values: only the first seed tries them all, and the best on validation is run and tested."""


class CrossEntropy(Method):
    start: str | None = None
    """Null starts from fresh weights."""
    sampling_step: float = Field(0.05, ge=0, le=1)
    """Scheduled sampling rises by this every `sampling_every` epochs."""
    sampling_every: PositiveInt = 5
    """Epochs between rises of scheduled sampling."""
    sampling_max: float = Field(0.25, ge=0, le=1)
    """The largest share of inputs that the model draws itself."""
    label_smoothing: float = Field(0, ge=0, lt=1)
    """The share of each target that is spread evenly over the vocabulary."""
    kl_weight: float = Field(0, ge=0, le=0)
    """Must be 0: the divergence is estimated from sampled captions."""


class ProximalPolicy(Method):
    updates: PositiveInt = 4
    """Gradient updates on each batch of samples."""
    epsilon: PositiveFloat | None = 0.2
    """Ratios are clipped to 1 ± epsilon. Null clips nothing."""


class LeaveOneOut(Method):
    samples: int = Field(5, ge=2)
    """At least 2, as each is compared with the others."""


class GroupRelative(LeaveOneOut, ProximalPolicy):
    updates: PositiveInt = 1
    """Gradient updates on each batch of samples."""
    kl_weight: NonNegativeFloat = 0.04
    """As for any method, but on by default."""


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


# Each is the module of that name in `captionrl.objectives`.
OBJECTIVES: dict[str, type[Method]] = {
    "xe": CrossEntropy,
    "scst": Method,
    "ppo": ProximalPolicy,
    "reinforce": Reinforce,
    "mixer": Mixer,
    "rollouts": Rollouts,
    "rloo": LeaveOneOut,
    "grpo": GroupRelative,
}


def settings_class(objective: str) -> type[Method]:
    """A user's objective names its own in the attribute `settings`."""
    return OBJECTIVES.get(objective) or getattr(load_class(objective, object), "settings", Method)

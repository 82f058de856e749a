"""Rollouts against a plain version, and each built-in reward against the whole step that it is part of."""

from functools import partial
from itertools import count
from pathlib import Path

import torch
import yaml
from pycocoevalcap.cider.cider import Cider
from torch import nn

from benchmarks.harness import Case, Context, Sides
from benchmarks.models import (
    CHANNELS,
    STILL,
    VOCABULARY,
    WIDTH,
    hardware_of,
    image_rows,
    method_of,
    pretrained_weights,
    reward_of,
    stand_in_features,
    training_step,
)
from benchmarks.rewards import as_text
from captionrl.data.vocabulary import EOS

IMAGES, SAMPLES, CONTINUATIONS, LENGTH = 64, 5, 3, 30
REWARDS = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())["rewards"]


class PlainShowTell(nn.Module):
    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(weights["words"].clone(), freeze=False)
        self.image, self.output = nn.Linear(CHANNELS, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.from_input, self.from_hidden = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(WIDTH, 4 * WIDTH)
        self.load_state_dict({name: weight.t() for name, weight in weights.items() if name != "words"}, strict=False)

    def cell(self, inputs, hidden, cell):
        admit, keep, emit, candidate = (self.from_input(inputs) + self.from_hidden(hidden)).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return emit.sigmoid() * cell.tanh(), cell

    def decode(self, features, prefix):
        """Reads `prefix` [rows, t] from the image on, then samples until every row has ended."""
        blank = features.new_zeros(len(features), WIDTH)
        state, word = self.cell(self.image(features), blank, blank), prefix.new_full((len(features),), EOS)
        ended, words, log_probs, hidden = word != EOS, [], [], []
        while len(words) < LENGTH and not ended.all():
            state = self.cell(self.words(word), *state)
            if len(words) < prefix.shape[1]:
                word = prefix[:, len(words)]
            else:
                distribution = self.output(nn.functional.dropout(state[0])).log_softmax(1)
                word = torch.multinomial(distribution.exp(), 1)[:, 0].masked_fill(ended, EOS)
                log_probs.append(distribution.gather(1, word[:, None])[:, 0] * ~ended)
                hidden.append(state[0].detach())
            words.append(word)
            ended = ended | (word == EOS)
        return torch.stack(words, 1), log_probs, hidden


def plain_step(context: Context):
    """Batched over captions and continuations, but each prefix is decoded anew and pycocoevalcap scores it."""
    model = PlainShowTell(pretrained_weights(context, "show_tell")).to(context.device)
    baseline = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)).to(context.device)
    optimizer, steps = torch.optim.Adam([*model.parameters(), *baseline.parameters()], STILL), count()
    features = stand_in_features(IMAGES, None).float().repeat_interleave(SAMPLES, 0).to(context.device)

    def step() -> None:
        rows, loss = image_rows(IMAGES, next(steps)).repeat(SAMPLES), 0
        tokens, log_probs, hidden = model.decode(features, features.new_zeros(len(features), 0, dtype=torch.int64))
        for position in range(tokens.shape[1]):
            alive = (tokens[:, :position] != EOS).all(1).nonzero()[:, 0]
            copies = alive.repeat_interleave(CONTINUATIONS)
            with torch.no_grad():
                rollouts = model.decode(features[copies], tokens[copies, : position + 1])[0]
            rewards = Cider().compute_score(*as_text(rollouts.cpu().numpy(), rows[copies.cpu().numpy()]))[1]
            advantage = (
                torch.tensor(rewards).to(features).view(-1, CONTINUATIONS).mean(1)
                - baseline(hidden[position][alive])[:, 0]
            )
            loss = loss + (advantage.square() - advantage.detach() * log_probs[position][alive]).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def our_step(context: Context, objective: str, reward=None):
    return training_step(context, "show_tell", None, IMAGES, method_of(objective), reward=reward, length=LENGTH)


def rollout_sides(context: Context) -> Sides:
    return Sides(our_step(context, "rollouts"), plain_step(context), IMAGES, hardware_of(context).dtype)


def share_sides(name: str, objective: str, context: Context) -> Sides:
    """Ours repeats the reward calls of the other side's last step. A ratio of 3 is a third of the step."""
    reward, calls = reward_of(context, REWARDS[name]), []

    def recorded(*arguments):
        calls.append(arguments)
        return reward(*arguments)

    step = our_step(context, objective, recorded)

    def whole_step() -> None:
        calls.clear()
        step()

    whole_step()
    return Sides(lambda: [reward(*arguments) for arguments in calls], whole_step, IMAGES)


CASES = [
    Case("rollout_show_tell", 10, rollout_sides),
    *(Case(f"rollout_share_{name}", 3, partial(share_sides, name, "rollouts")) for name in REWARDS),
    Case("scst_share_bcmr", 3, partial(share_sides, "bcmr", "scst")),
]

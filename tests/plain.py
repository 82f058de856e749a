"""The papers' equations for one caption, word by word, on the weights of one of our models."""

import math

import torch
from torch.nn.functional import layer_norm

from captionrl.data.vocabulary import EOS


class PlainDecoder:
    def __init__(self, model, features, mask=lambda place, position: 1):
        """`mask(place, position)` is dropout's, with None as the position of what belongs to the image."""
        self.model, self.mask, self.position, self.kind = model, mask, 0, type(model).__name__
        self.hidden = self.cell = self.looking = self.looking_cell = torch.zeros(model.width)
        if model.features == "pooled":
            self.one_lstm(self.linear("image", features))
        elif self.kind == "Att2in":
            self.regions = features
        else:
            self.regions = self.linear("regions", features).relu() * mask("regions", None)
        if self.kind == "UpDown":
            self.image = self.linear("image", features.mean(0)).relu() * mask("image", None)
        if self.kind == "Transformer":
            self.inputs = []
            for n in range(len(model.region_blocks)):
                self.regions = self.block(
                    f"region_blocks.{n}", self.regions, lambda part, n=n: mask(f"regions{n}/{part}", None)
                )
            self.regions = self.norm("region_norm", self.regions)

    def linear(self, name, inputs):
        layer = self.model.get_submodule(name)
        return inputs @ layer.weight + layer.bias

    def norm(self, name, inputs):
        layer = self.model.get_submodule(name)
        return layer_norm(inputs, [self.model.width], layer.weight, layer.bias)

    def lstm(self, sums, cell, context=0):
        width = self.model.width
        admit, keep, emit = sums[: 3 * width].sigmoid().view(3, width)
        rest = (sums[3 * width :] + context).view(-1, width)
        cell = keep * cell + admit * (rest.max(0).values if len(rest) == 2 else rest[0].tanh())
        return emit * cell.tanh(), cell

    def one_lstm(self, inputs, context=0):
        sums = self.linear("from_input", inputs) + self.linear("from_hidden", self.hidden)
        self.hidden, self.cell = self.lstm(sums, self.cell, context)

    def attend(self, hidden):
        scores = (self.linear("key", self.regions) + self.linear("query", hidden)).tanh() @ self.model.score
        return scores.softmax(0) @ self.regions

    def heads(self, queries, keys, values, causal=False):
        parts = []
        for query, key, value in zip(
            *(each.chunk(self.model.heads, 1) for each in (queries, keys, values)), strict=True
        ):
            scores = query @ key.t() / math.sqrt(query.shape[1])
            parts.append(
                (scores + torch.full_like(scores, -torch.inf).triu(1) if causal else scores).softmax(1) @ value
            )
        return torch.cat(parts, 1)

    def block(self, name, rows, mask):
        of_words = name.startswith("word")
        mixed = self.heads(
            *self.linear(f"{name}.own", self.norm(f"{name}.own_norm", rows)).chunk(3, 1), causal=of_words
        )
        rows = rows + self.linear(f"{name}.own_out", mixed) * mask("own")
        if of_words:
            queries = self.linear(f"{name}.cross_query", self.norm(f"{name}.cross_norm", rows))
            mixed = self.heads(queries, *self.linear(f"{name}.cross_table", self.regions).chunk(2, 1))
            rows = rows + self.linear(f"{name}.cross_out", mixed) * mask("cross")
        inner = self.linear(f"{name}.feed", self.norm(f"{name}.feed_norm", rows)).relu()
        return rows + self.linear(f"{name}.feed_out", inner) * mask("feed")

    def transform(self, embedded):
        """Reads the whole prefix again, as there is no cache."""
        angles = [self.position / 10_000 ** (2 * pair / self.model.width) for pair in range(self.model.width // 2)]
        waves = torch.tensor([wave(angle) for angle in angles for wave in (math.sin, math.cos)])
        self.inputs.append((embedded + waves) * self.mask("words", self.position))
        rows = torch.stack(self.inputs)
        for n in range(len(self.model.word_blocks)):

            def masks(part, n=n):
                return torch.stack([self.mask(f"words{n}/{part}", t) * torch.ones(1) for t in range(len(self.inputs))])

            rows = self.block(f"word_blocks.{n}", rows, masks)
        self.hidden = self.norm("word_norm", rows[-1])

    def read(self, word):
        """The log-probabilities of the next word."""
        embedded = self.model.words[word]
        if self.kind in ("Att2in2", "UpDown"):
            embedded = embedded.relu() * self.mask("words", self.position)
        if self.kind == "Transformer":
            self.transform(embedded)
        elif self.kind == "UpDown":
            sums = self.linear("from_hidden", torch.cat([self.hidden, self.looking]))
            sums = sums + self.linear("from_image", self.image) + self.linear("from_input", embedded)
            self.looking, self.looking_cell = self.lstm(sums, self.looking_cell)
            sums = self.linear("language", torch.cat([self.attend(self.looking), self.looking, self.hidden]))
            self.hidden, self.cell = self.lstm(sums, self.cell)
        else:
            spatial = self.model.features == "spatial"
            self.one_lstm(embedded, self.linear("from_context", self.attend(self.hidden)) if spatial else 0)
        logits = self.linear("output", self.hidden * self.mask("output", self.position))
        self.position += 1
        return logits.log_softmax(0)

    def distributions(self, caption):
        """[tokens, vocabulary] with the word that each predicts, up to and with EOS."""
        targets = caption.tolist()
        targets = targets[: targets.index(EOS) + 1] if EOS in targets else targets
        return torch.stack([self.read(word) for word in [EOS, *targets[:-1]]]), torch.tensor(targets)

    def token_log_probs(self, caption):
        log_probs, targets = self.distributions(caption)
        return log_probs.gather(1, targets[:, None])[:, 0]

    def log_prob(self, caption):
        return self.token_log_probs(caption).sum()

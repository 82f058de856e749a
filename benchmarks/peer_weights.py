"""Our weights under the peer's names and in its layouts, so that both sides sample from one distribution."""

import torch
from torch import Tensor

from benchmarks.models import WIDTH

ATTENTION = {"regions": "att_embed.0", "words": "embed.0", "key": "ctx2att", "output": "logit"}
ATTENTION |= {"query": "core.attention.h2att", "score": "core.attention.alpha_net"}
NAMES = {
    "fc": {
        "image": "fc_embed",
        "words": "embed",
        "from_input": "_core.i2h",
        "from_hidden": "_core.h2h",
        "output": "logit",
    },
    "att2in2": ATTENTION | {"from_input": "core.i2h", "from_hidden": "core.h2h", "from_context": "core.a2c"},
    "updown": ATTENTION | {"image": "fc_embed.0"},
    "transformer": {"regions": "att_embed.0", "output": "model.generator.proj"},
}


def _updown(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    def gates(*parts: Tensor) -> Tensor:
        admit, keep, emit, candidate = torch.cat(parts).transpose(0, -1).split(WIDTH)
        return torch.cat([admit, keep, candidate, emit])

    language_hidden, own_hidden = ours["from_hidden.weight"].split(WIDTH)
    bias = sum(ours[f"{layer}.bias"] for layer in ("from_hidden", "from_image", "from_input"))
    cells = {
        "att_lstm": (
            gates(language_hidden, ours["from_image.weight"], ours["from_input.weight"]),
            gates(own_hidden),
            bias,
        ),
        "lang_lstm": (*map(gates, ours["language.weight"].split(2 * WIDTH)), ours["language.bias"]),
    }
    state = {}
    for cell, (inputs, hidden, bias) in cells.items():
        parts = {"weight_ih": inputs, "weight_hh": hidden, "bias_ih": gates(bias), "bias_hh": 0 * bias}
        state |= {f"core.{cell}.{name}": part for name, part in parts.items()}
    return state


def _transformer(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    state = {"model.tgt_embed.0.lut.weight": ours["words"] / WIDTH**0.5}

    def norm(target: str, source: str) -> None:
        state.update({f"{target}.a_2": ours[f"{source}.weight"], f"{target}.b_2": ours[f"{source}.bias"]})

    def linears(targets: list[str], *sources: str) -> None:
        for part in ("weight", "bias"):
            whole = torch.cat([ours[f"{source}.{part}"] for source in sources], -1).transpose(0, -1)
            state.update(
                {f"{target}.{part}": each for target, each in zip(targets, whole.chunk(len(targets)), strict=True)}
            )

    for side, kind in (("encoder", "region"), ("decoder", "word")):
        norm(f"model.{side}.norm", f"{kind}_norm")
        for block in {name.split(".")[1] for name in ours if name.startswith(f"{kind}_blocks")}:
            target, source = f"model.{side}.layers.{block}", f"{kind}_blocks.{block}"
            for number, part in enumerate(["own", *["cross"] * (side == "decoder"), "feed"]):
                norm(f"{target}.sublayer.{number}.norm", f"{source}.{part}_norm")
            attentions = {"self_attn": ["own", "own_out"]}
            attentions |= {"src_attn": ["cross_query", "cross_table", "cross_out"]} if side == "decoder" else {}
            for name, layers in attentions.items():
                linears([f"{target}.{name}.linears.{n}" for n in range(4)], *(f"{source}.{layer}" for layer in layers))
            linears([f"{target}.feed_forward.w_1"], f"{source}.feed")
            linears([f"{target}.feed_forward.w_2"], f"{source}.feed_out")
    return state


def load_ours(model: torch.nn.Module, decoder: str, ours: dict[str, Tensor]) -> None:
    state = {"updown": _updown, "transformer": _transformer}.get(decoder, lambda _: {})(ours)
    for name, weight in ours.items():
        layer, _, part = name.partition(".")
        if layer in NAMES[decoder]:
            target = f"{NAMES[decoder][layer]}.{part or 'weight'}"
            state[target] = weight.t() if part == "weight" else weight.reshape(model.state_dict()[target].shape)
    loaded = model.load_state_dict(state, strict=False)
    assert not loaded.unexpected_keys, loaded
    assert set(loaded.missing_keys) <= {"core.attention.alpha_net.bias", "model.tgt_embed.1.pe"}, loaded

"""python -m captionrl.config.reference > docs/configuration.md"""

import json

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from captionrl.config.decoders import TransformerOptions
from captionrl.config.decoding import Decoding
from captionrl.config.methods import (
    CrossEntropy,
    GroupRelative,
    LeaveOneOut,
    Method,
    Mixer,
    ProximalPolicy,
    Reinforce,
    Rollouts,
)
from captionrl.config.settings import (
    Archive,
    Data,
    Downloads,
    Encoder,
    Ensemble,
    Model,
    OtherSystem,
    Rating,
    Settings,
    Variance,
)

INTRODUCTION = """\
# Configuration

<!-- Written by `python -m captionrl.config.reference`. -->

Settings are laid over one another in this order: [config.yaml](../config.yaml); with `captions`,
[own-data.yaml](../workflow/presets/own-data.yaml); the preset that `based_on` names; each `--configfile`; then
`--config KEY=VALUE`. Tables merge by key, and anything else is replaced whole. The defaults below apply where none of
those gives a value. An unknown key or an impossible value is refused before any job starts.

Any value of a method may be a table by model, such as `epochs: {default: 20, fc: 35}`, or a list, which makes a
[sweep](comparing.md#sweeps). An entry of `models` or
`methods` that you add starts from the defaults below, not from another entry."""

SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Settings,
    "`data`": Data,
    "`encoders.<name>`": Encoder,
    "`models.<name>`": Model,
    "`models.<name>.options` with the decoder `transformer`": TransformerOptions,
    "`methods.<name>`": Method,
    "`methods.<name>` with the objective `xe`": CrossEntropy,
    "`methods.<name>` with `ppo` or `grpo`": ProximalPolicy,
    "`methods.<name>` with `rloo` or `grpo`": LeaveOneOut,
    "`methods.<name>` with `grpo`": GroupRelative,
    "`methods.<name>` with `reinforce`, `mixer` or `rollouts`": Reinforce,
    "`methods.<name>` with `mixer`": Mixer,
    "`methods.<name>` with `rollouts`": Rollouts,
    "`decoding`": Decoding,
    "`ensembles.<name>`": Ensemble,
    "`systems.<name>`": OtherSystem,
    "`rating`": Rating,
    "`variance`": Variance,
    "`downloads`": Downloads,
    "`downloads.archives.<name>`": Archive,
}


def _row(key: str, field: FieldInfo) -> str:
    plain = not field.is_required() and not isinstance(field.default, BaseModel)
    default = f"`{json.dumps(to_jsonable_python(field.default))}`".replace('"', "") if plain else ""
    return f"| `{key}` | {default} | {' '.join(str(field.description).split())} |"


def reference() -> str:
    parts = [INTRODUCTION]
    for title, kind in SECTIONS.items():
        rows = [_row(key, kind.model_fields[key]) for key in kind.__annotations__]
        parts.append("\n".join([f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference())

"""Which metric gives which score. Settings are validated against this, so it imports no metric until asked."""

from collections.abc import Iterable
from pkgutil import resolve_name

from captionrl.errors import UserError
from captionrl.metrics.base import Metric

METRIC_OF_KEY: dict[str, str] = {
    **{f"Bleu_{order}": "bleu" for order in (1, 2, 3, 4)},
    "METEOR": "meteor",
    "ROUGE_L": "rouge_l",
    **{f"ROUGE_{order}": "rouge_n" for order in (1, 2, 3, 4)},
    "CIDEr": "cider",
    "SPICE_approx": "spice",
}

# The columns of a published table.
STANDARD_KEYS = tuple(key for key, metric in METRIC_OF_KEY.items() if metric != "rouge_n")

ENGLISH_KEYS = ("METEOR", "SPICE_approx")  # They rest on WordNet, and on English stems or grammar.

_CLASSES = {
    "bleu": "bleu:Bleu",
    "meteor": "meteor.metric:Meteor",
    "rouge_l": "rouge_l:RougeL",
    "rouge_n": "rouge_n:RougeN",
    "cider": "cider:Cider",
    "spice": "spice.metric:SpiceApprox",
}


def metric_class(name: str) -> type[Metric]:
    return resolve_name(f"captionrl.metrics.{_CLASSES[name]}")


def metrics_of(keys: Iterable[str]) -> list[str]:
    """The metrics that give these scores, each once."""
    try:
        return list(dict.fromkeys(METRIC_OF_KEY[key] for key in keys))
    except KeyError as error:
        raise UserError(f"There is no score named {error}. Choose from {', '.join(METRIC_OF_KEY)}.") from None

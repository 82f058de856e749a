"""SPICE_approx as a reward, against spaCy's parsing alone. Without spaCy and its model there is no peer."""

from functools import partial
from importlib.util import find_spec
from itertools import cycle

from benchmarks.coco import training_set
from benchmarks.harness import Case, Context, Sides, Work
from benchmarks.models import reward_of
from benchmarks.rewards import IMAGES, SAMPLES, batches, early_captions, fluent_captions, preparation_sides
from captionrl.data.vocabulary import to_text


def spacy_parsing(captions_of, context: Context) -> Work | None:
    """The tagger and the parser only, on captions that are already tokenized."""
    if not (find_spec("spacy") and find_spec("en_core_web_sm")):
        return None
    from captionrl.metrics.spice.teacher import Teacher

    teacher, words = Teacher(), training_set()[0].words
    captions = cycle([[text.split() for text in to_text(tokens, words)] for tokens, _ in batches(captions_of, context)])
    return lambda: list(teacher.parse(next(captions)))


def reward_sides(captions_of, context: Context) -> Sides:
    reward = reward_of(context, {"SPICE_approx": 1.0})
    ours = cycle(batches(captions_of, context))
    return Sides(lambda: reward(*next(ours)), spacy_parsing(captions_of, context), IMAGES * SAMPLES)


CASES = [
    Case("reward_spice_fluent", 5, partial(reward_sides, fluent_captions)),
    Case("reward_spice_early", 5, partial(reward_sides, early_captions)),
    Case("reward_spice_prepare", None, partial(preparation_sides, ("spice",))),
]

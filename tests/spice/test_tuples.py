from functools import reduce

import pytest

from captionrl.metrics.spice.lexicon import HAVE, build_lexicon, extend_phrase, lemma
from captionrl.metrics.spice.treebank import Treebank
from captionrl.metrics.spice.tuples import EMPTY, extract_tuples
from tests.spice.notation import read_tree

# A tree, and its tuples. Underscores join the words of a phrase.
WORKED = {
    "subject and object": (
        "young/adj/adj/men men/ns/subj/ride ride/v horses/ns/obj/ride",
        "man, horse, man young, man ride horse",
    ),
    "intransitive verb": ("dog/n/subj/sleeps sleeps/vs", "dog, dog sleep"),
    "intransitive participle": ("dog/n sleeping/ving/acl/dog", "dog"),
    "participle, particle and preposition": (
        "cat/n curled/vn/acl/cat up/adv/prt/curled on/p/prep/curled bed/n/pobj/on",
        "cat, bed, cat curl_up_on bed",
    ),
    "phrase that WordNet lists": (
        "boy/n/subj/looks looks/vs at/p/prep/looks kite/n/pobj/at",
        "boy, kite, boy look_at kite",
    ),
    "compounds hang on the last noun": (
        "stainless/adj/adj/steel steel/n/compound/sink sink/n",
        "sink, sink stainless, sink steel",
    ),
    "numeral on a plural": ("two/num/num/zebras zebras/ns", "zebra, zebra two"),
    "numeral on a singular": ("one/num/num/zebra zebra/n", "zebra"),
    "predicate": ("sky/n/subj/is is/vs blue/adj/pred/is", "sky, sky blue"),
    "copula with a preposition": ("dog/n/subj/is is/vs in/p/prep/is park/n/pobj/in", "dog, park, dog in park"),
    "possessive": ("girl/n/poss/hat 's/x/_/girl hat/n", "girl, hat, girl have hat"),
    "possessive pronoun": (
        "man/n/subj/walks walks/vs his/d/poss/dog dog/n/obj/walks",
        "man, dog, man walk dog, man have dog",
    ),
    "pronoun of the right number": (
        "vase/n with/p/prep/vase roses/ns/pobj/with in/p/prep/roses it/pro/pobj/in",
        "vase, rose, vase with rose, rose in vase",
    ),
    "pronoun with nothing to refer to": ("they/pro/subj/fly fly/v kites/ns/obj/fly", "kite"),
    "passive": (
        "cart/n/passive/pulled is/vs/_/pulled pulled/vn by/p/agent/pulled ox/n/pobj/by on/p/prep/pulled road/n/pobj/on",
        "cart, ox, road, ox pull cart",
    ),
    "conjoined nouns": (
        "boy/n/subj/eat and/and/_/boy girl/n/conj/boy eat/v cake/n/obj/eat",
        "boy, girl, cake, boy eat cake, girl eat cake",
    ),
    "conjoined verbs": ("dog/n/subj/runs runs/vs and/and/_/runs barks/vs/conj/runs", "dog, dog run, dog bark"),
    "conjoined adjectives": (
        "black/adj/adj/cat and/and/_/black white/adj/conj/black cat/n",
        "cat, cat black, cat white",
    ),
    "relative clause": (
        "bowl/n that/rel/subj/holds holds/vs/relcl/bowl soup/n/obj/holds",
        "bowl, soup, bowl hold soup",
    ),
    "three-word preposition": (
        "bus/n in/p/prep/bus front/n/pobj/in of/p/prep/front house/n/pobj/of",
        "bus, front, house, bus in_front_of house",
    ),
    "two-word preposition": (
        "cat/n sitting/ving/acl/cat next/adv/_/sitting to/p/prep/next lamp/n/pobj/to",
        "cat, lamp, cat sit_next_to lamp",
    ),
    "amount": (
        "a/d/_/bunch bunch/n of/p/prep/bunch bananas/ns/pobj/of on/p/prep/bunch table/n/pobj/on",
        "bunch, banana, table, banana a, banana on table",
    ),
    "a noun that is no amount": (
        "a/d/_/plate plate/n of/p/prep/plate food/n/pobj/of",
        "plate, food, plate of food",
    ),
}


def concept_of(name, concepts, lexicon):
    key = reduce(extend_phrase, (concepts[part] for part in name.split("_")))
    keys = lexicon.phrase_keys.tolist()
    return len(lexicon.synset_starts) - 1 - len(keys) + keys.index(key) if key in keys else key


@pytest.fixture(scope="module")
def extracted():
    """All the trees in one call, so that one caption's leftovers would show in the next."""
    treebank = Treebank.collect(read_tree(tree) for tree, _ in WORKED.values())
    lexicon = build_lexicon(treebank.words)
    concepts = {"have": HAVE}
    for word, (plain, base) in zip(treebank.words, lexicon.lemmas.tolist(), strict=True):
        concepts |= {word: plain, lemma(word): base}
    return extract_tuples(treebank.captions, treebank.trees, lexicon), concepts, lexicon


@pytest.mark.parametrize(("index", "case"), list(enumerate(WORKED)), ids=list(WORKED))
def test_hand_worked_tuples(extracted, index, case):
    tuples, concepts, lexicon = extracted
    rows = tuples.concepts[tuples.starts[index] : tuples.starts[index + 1]].tolist()
    found = {tuple(concept for concept in row if concept != EMPTY) for row in rows}
    expected = [names.split() for names in WORKED[case][1].split(",")]
    assert found == {tuple(concept_of(name, concepts, lexicon) for name in names) for names in expected}


@pytest.mark.parametrize(
    "pair",
    [
        *("men man", "children child", "knives knife", "dishes dish", "horses horse", "pies pie", "people people"),
        *("sitting sit", "riding ride", "filled fill", "waiting wait", "taping tape", "doing do", "crosses cross"),
        *("is be", "being be", "has have", "does do", "zorbs zorbs"),
    ],
)
def test_lemmas(pair):
    word, base = pair.split()
    assert lemma(word) == base

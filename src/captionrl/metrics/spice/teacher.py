"""Labels captions with spaCy, which the parser is distilled from. Scoring never imports this file."""

from collections.abc import Iterable, Sequence

import spacy
from spacy.tokens import Doc

from captionrl.metrics.spice.syntax import NO_HEAD, Label, Tag
from captionrl.metrics.spice.treebank import Token, Treebank

PENN_TAGS = {
    Tag.NOUN: "NN NNP",
    Tag.PLURAL: "NNS NNPS",
    Tag.VERB: "VB VBP",
    Tag.VERB_S: "VBZ",
    Tag.VERB_PAST: "VBD",
    Tag.VERB_ING: "VBG",
    Tag.PARTICIPLE: "VBN",
    Tag.ADJECTIVE: "JJ JJR JJS",
    Tag.ADVERB: "RB RBR RBS RP",
    Tag.PREPOSITION: "IN",
    Tag.DETERMINER: "DT PDT PRP$",
    Tag.NUMBER: "CD",
    Tag.CONJUNCTION: "CC",
    Tag.PRONOUN: "PRP",
    Tag.RELATIVE: "WDT WP",
}
SPACY_LABELS = {
    Label.SUBJECT: "nsubj",
    Label.PASSIVE_SUBJECT: "nsubjpass",
    Label.OBJECT: "dobj dative",
    Label.PREDICATE: "acomp attr",
    Label.PREPOSITION: "prep",
    Label.AGENT: "agent",
    Label.PREPOSITION_OBJECT: "pobj",
    Label.PARTICLE: "prt",
    Label.ADJECTIVE: "amod",
    Label.COMPOUND: "compound nmod",
    Label.NUMBER: "nummod",
    Label.POSSESSOR: "poss",
    Label.CONJUNCT: "conj",
    Label.PARTICIPLE_CLAUSE: "acl",
    Label.RELATIVE_CLAUSE: "relcl",
}
TAG_OF = {name: tag for tag, names in PENN_TAGS.items() for name in names.split()}
LABEL_OF = {name: label for label, names in SPACY_LABELS.items() for name in names.split()}


class Teacher:
    def __init__(self) -> None:
        self.pipeline = spacy.load("en_core_web_sm", exclude=["attribute_ruler", "lemmatizer", "ner", "senter"])

    def label(self, captions: Sequence[Sequence[str]]) -> Treebank:
        parsed = self.parse(captions)
        return Treebank.collect(_tokens(caption, document) for caption, document in zip(captions, parsed, strict=True))

    def parse(self, captions: Iterable[Sequence[str]]) -> Iterable[Doc]:
        """Each caption is one sentence, closed with the full stop that spaCy's own training text has."""
        return self.pipeline.pipe(map(self._sentence, captions), batch_size=128)

    def _sentence(self, words: Sequence[str]) -> Doc:
        return Doc(self.pipeline.vocab, [*words, "."], sent_starts=[True, *(False for _ in words)])


def _tokens(words: Sequence[str], document: Doc) -> list[Token]:
    tokens: list[Token] = []
    for word, token in zip(words, document, strict=False):  # Leaves out the full stop.
        tag, label = TAG_OF.get(token.tag_, Tag.OTHER), LABEL_OF.get(token.dep_, Label.OTHER)
        if tag == Tag.PREPOSITION and token.dep_ == "dative":
            label = Label.PREPOSITION
        is_root = token.head.i in (token.i, len(words))
        tokens.append((word, tag, NO_HEAD, Label.OTHER) if is_root else (word, tag, token.head.i, label))
    return tokens

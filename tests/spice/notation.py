"""Trees written out as text, for tests whose truth is worked by hand."""

from captionrl.metrics.spice.syntax import NO_HEAD, Label, Tag
from captionrl.metrics.spice.treebank import Token

TAG_OF = dict(zip("x n ns v vs vd ving vn adj adv p d num and pro rel".split(), Tag, strict=True))  # noqa: SIM905
LABELS = "_ subj passive obj pred prep agent pobj prt adj compound num poss conj acl relcl"
LABEL_OF = dict(zip(LABELS.split(), Label, strict=True))


def read_tree(text: str) -> list[Token]:
    """Each token is word/tag/label/head, and the root is word/tag. A head is named by its word's first use."""
    fields = [token.split("/") for token in text.split()]
    words = [word for word, *_ in fields]
    return [
        (word, TAG_OF[tag], words.index(arc[1]) if arc else NO_HEAD, LABEL_OF[arc[0]] if arc else Label.OTHER)
        for word, tag, *arc in fields
    ]

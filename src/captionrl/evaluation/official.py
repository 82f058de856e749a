"""The scores of published tables, from pycocoevalcap, and a check of ours against them.

Its Python scorers run as they are. Its jars are started from here, because its wrappers write into site-packages,
depend on the locale, hang after an error, and start a download.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from statistics import fmean
from typing import IO, Any

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS
from pycocotools.coco import COCO

from captionrl.data.caption_files import read_pair
from captionrl.data.official_files import METEOR_JAR, SPICE_JAR, TOKENIZER_JAR, official_file
from captionrl.errors import UserError
from captionrl.files import read_json

TOLERANCE = 0.001
CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")

Texts = Mapping[Any, list[str]]  # Captions by image, as pycocoevalcap's scorers take them.

# Java ends a line at any of these breaks, which would move every later caption to the wrong image. Half of a
# surrogate pair, which JSON allows, cannot be sent at all.
_UNSENDABLE = re.compile("[\n\r\v\f\x85\u2028\u2029\ud800-\udfff]")


def official_scores(results: Path, references: Path, spice: bool = False) -> dict[str, float]:
    """Bleu_1..4, METEOR, ROUGE_L and CIDEr, and SPICE if asked for."""
    captions, known = load_as_coco(*read_pair(results, references))
    class_path = spice_class_path() if spice else ""  # Before any work, in case CoreNLP is missing.
    if len(captions) == 1:
        raise UserError(f"{results} has one image. CIDEr weighs an n-gram by how few images have it, so it would be 0.")
    truths = official_tokenize(known)
    candidates = official_tokenize({image: [caption] for image, caption in captions.items()})
    if not any(text for texts in truths.values() for text in texts):
        raise UserError(f"{references} has no words for the images of {results}.")
    bleu, _ = Bleu(4).compute_score(truths, candidates, verbose=0)
    scores = {f"Bleu_{order}": value for order, value in enumerate(bleu, 1)}
    with OfficialMeteor() as meteor:
        scores["METEOR"] = meteor.compute_score(truths, candidates)[0]
    scores["ROUGE_L"] = Rouge().compute_score(truths, candidates)[0]
    scores["CIDEr"] = Cider().compute_score(truths, candidates)[0]
    if spice:
        scores["SPICE"] = _spice(truths, candidates, class_path)
    return {key: float(value) for key, value in scores.items()}


def load_as_coco(captions: Mapping[Any, str], known: Texts) -> tuple[dict[Any, str], Texts]:
    """Pair captions and references through pycocotools, as COCO's own evaluation does."""
    pairs = [(image, text) for image, texts in known.items() for text in texts]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in known],
        "annotations": [{"id": n, "image_id": image, "caption": text} for n, (image, text) in enumerate(pairs)],
    }
    with redirect_stdout(None):
        truth.createIndex()
        results = truth.loadRes([{"image_id": image, "caption": text} for image, text in captions.items()])
    images = results.getImgIds()
    references = {image: [entry["caption"] for entry in truth.imgToAnns[image]] for image in images}
    return {image: results.imgToAnns[image][0]["caption"] for image in images}, references


def check_agreement(ours: Mapping[str, float], official: Mapping[str, float]) -> None:
    """Compare the keys that both have. SPICE_approx is not SPICE, so it is never compared."""
    shared = [key for key in official if key in ours]
    if not shared:
        raise ValueError(f"No score is in both {list(ours)} and {list(official)}.")
    # Written so that NaN disagrees.
    if apart := [key for key in shared if not abs(ours[key] - official[key]) <= TOLERANCE]:
        both = "; ".join(f"{key} is {ours[key]:.6f} here and {official[key]:.6f} there" for key in apart)
        raise UserError(f"Our scores differ from pycocoevalcap's by more than {TOLERANCE}: {both}.")


def official_tokenize(captions: Texts) -> dict[Any, list[str]]:
    lines = [_UNSENDABLE.sub(" ", caption) for image in captions.values() for caption in image]
    arguments: list[str | Path] = ["-cp", official_file(TOKENIZER_JAR), "edu.stanford.nlp.process.PTBTokenizer"]
    output = _run_java("The PTB tokenizer", [*arguments, "-preserveLines", "-lowerCase"], "\n".join([*lines, ""]))
    tokenized = output.split("\n")[:-1]
    if len(tokenized) != len(lines):
        raise UserError(f"The PTB tokenizer turned {len(lines)} captions into {len(tokenized)} lines.")
    texts = (" ".join(word for word in line.rstrip().split(" ") if word not in PUNCTUATIONS) for line in tokenized)
    return {image: [next(texts) for _ in raw] for image, raw in captions.items()}


class OfficialMeteor(Meteor):
    """pycocoevalcap's METEOR as a context manager, which always ends the Java process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()

    def __enter__(self) -> "OfficialMeteor":
        command = _java(["-Xmx2G", "-jar", official_file(METEOR_JAR), "-", "-", "-stdio", "-l", "en", "-norm"])
        self.errors: IO[bytes] = tempfile.TemporaryFile()  # A pipe that nobody reads would fill up and block.
        self.meteor_p = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors)
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(BrokenPipeError), self.errors, self.meteor_p:
            self.meteor_p.kill()

    def __del__(self) -> None:
        """The inherited one waits for a lock that an error leaves held."""

    def compute_score(self, truths: Texts, candidates: Texts) -> tuple[float, list[float]]:
        try:
            return super().compute_score(_without_separators(truths), _without_separators(candidates))
        except (OSError, ValueError) as error:
            self.errors.seek(0)
            raise _failure("METEOR", self.errors.read() or str(error).encode()) from error


def _without_separators(captions: Texts) -> Texts:
    """||| separates METEOR's fields. It reads each bar as a word, so spacing them out changes no score."""
    return {image: [text.replace("||", "| | ") for text in texts] for image, texts in captions.items()}


def spice_class_path() -> str:
    """SPICE's jar, CoreNLP 3.6.0 from CORENLP_HOME or from beside it, and the user's own CLASSPATH."""
    folder = Path(os.environ.get("CORENLP_HOME") or official_file("spice/lib")).resolve()
    if missing := [jar for jar in CORENLP_JARS if not (folder / jar).is_file()]:
        raise UserError(
            f"Official SPICE needs {' and '.join(missing)}, not found in {folder}. Set CORENLP_HOME to an unpacked "
            "stanford-corenlp-full-2015-12-09.zip, or set official_spice to false."
        )
    jars = [official_file(SPICE_JAR), *(folder / jar for jar in CORENLP_JARS), os.environ.get("CLASSPATH")]
    return os.pathsep.join(str(jar) for jar in jars if jar)


def _spice(truths: Texts, candidates: Texts, class_path: str) -> float:
    entries = [
        {"image_id": number, "test": candidates[image][0], "refs": truths[image]} for number, image in enumerate(truths)
    ]
    with tempfile.TemporaryDirectory() as folder:
        given, scored = Path(folder, "captions.json"), Path(folder, "scores.json")
        given.write_text(json.dumps(entries), encoding="ascii")
        program = ["-Xmx8G", *_opened_packages(), "-cp", class_path, "edu.anu.spice.SpiceScorer"]
        _run_java("SPICE", [*program, given, "-out", scored, "-subset", "-silent"])
        return fmean(entry["scores"]["All"]["f"] for entry in read_json(scored))


def _opened_packages() -> Iterator[str]:
    """SPICE reflects on these, which Java 17 forbids unless told. Java 8 does not know the option."""
    yield "-XX:+IgnoreUnrecognizedVMOptions"
    for package in ("lang", "math", "util", "util.concurrent", "net", "text"):
        yield f"--add-opens=java.base/java.{package}=ALL-UNNAMED"


def _java(arguments: Sequence[str | Path]) -> list[str | Path]:
    if not (java := shutil.which("java")):
        raise UserError("The official scorers need Java. Install it, or set official_scores to false.")
    return [java, "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", *arguments]


def _run_java(name: str, arguments: Sequence[str | Path], text: str = "") -> str:
    finished = subprocess.run(_java(arguments), input=text.encode(), capture_output=True, check=False)
    if finished.returncode:
        raise _failure(name, finished.stderr or finished.stdout)
    return finished.stdout.decode()


def _failure(name: str, log: bytes) -> UserError:
    lines = [line for line in log.decode(errors="replace").splitlines() if line and not line[0].isspace()]
    return UserError(f"{name} failed in Java: {' / '.join(lines[-3:])}")

"""The jars and word lists that pycocoevalcap installs. They are read in place, never copied into this package."""

import zipfile
from importlib.util import find_spec
from pathlib import Path

from captionrl.errors import UserError

METEOR_JAR = "meteor/meteor-1.5.jar"
SPICE_JAR = "spice/spice-1.0.jar"
TOKENIZER_JAR = "tokenizer/stanford-corenlp-3.4.1.jar"


def official_file(name: str) -> Path:
    spec = find_spec("pycocoevalcap")
    if spec is None or not spec.submodule_search_locations:
        raise UserError("pycocoevalcap is missing. Install it with: pip install pycocoevalcap==1.2")
    return Path(next(iter(spec.submodule_search_locations)), name)


def read_from_jar(jar: str, member: str) -> str:
    with zipfile.ZipFile(official_file(jar)) as archive:
        return archive.read(member).decode()

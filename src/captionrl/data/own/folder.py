"""Finds the files that a captions file names."""

import hashlib
import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from stat import S_ISREG

from captionrl.data.images import looks_like_image
from captionrl.errors import UserError


def image_files(folder: Path) -> Iterator[Path]:
    """Below `folder`, in order. Hidden ones, such as the `._` files that macOS leaves, do not count."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # Links can make a circle.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        yield from (path for path in paths if path.is_file() and looks_like_image(path))


def stamp(status: os.stat_result) -> tuple[int, int]:
    """Stands for a file's content. Whole seconds survive tar and rsync."""
    return status.st_size, int(status.st_mtime)


def _plain(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).lower())


class ImageFolder:
    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise UserError(f"images: {path} is not a folder.")
        self.path = path

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in image_files(self.path):
            for key in (_plain(path.name).name, _plain(path.name).stem):
                files[key].append(path.relative_to(self.path).as_posix())
        return files

    def find(self, name: str, where: str) -> str:
        """The file's path from the folder, or the name if there is none.

        A name that is not there as written may differ in case, lack its extension, or have more or fewer folders.
        """
        name = posixpath.normpath(name.replace("\\", "/"))
        if os.path.isfile(self.path / name):  # noqa: PTH113  Path.is_file raises for names that are too long.
            return name
        wanted = _plain(name)
        matches = [
            file
            for file in self._by_name.get(wanted.name, [])
            if all(a == b for a, b in zip(wanted.parts[-2::-1], _plain(file).parts[-2::-1], strict=False))
        ]
        if len(matches) > 1:
            raise UserError(f"{where}: {name} could be {' or '.join(matches[:3])}. Give its path from {self.path}.")
        return matches[0] if matches else name

    def stamps(self, files: Iterable[str]) -> dict[str, tuple[int, int]]:
        """The size and date of each file that exists."""
        found = {}
        for file in files:
            with suppress(OSError, ValueError):
                if S_ISREG((status := (self.path / file).stat()).st_mode):
                    found[file] = stamp(status)
        return found

    def copies(self, files: Iterable[str]) -> list[list[str]]:
        """Groups of files with the same bytes."""
        by_size, by_content = defaultdict(list), defaultdict(list)
        for file, (size, _) in self.stamps(files).items():
            by_size[size].append(file)
        for file in (file for group in by_size.values() if len(group) > 1 for file in group):
            with (self.path / file).open("rb") as content:
                by_content[hashlib.file_digest(content, "sha256").digest()].append(file)
        return [sorted(group) for group in by_content.values() if len(group) > 1]

"""Removes the files that earlier results had and these lack, and never one of the user's."""

from collections.abc import Iterable
from pathlib import Path

from captionrl.files import check_format, read_json, write_json

FORMAT = 1
LISTING = ".written.json"


def drop_stale(folder: Path, written: Iterable[Path]) -> None:
    """Lists those of `written` that lie in `folder`, and deletes what only the last listing had."""
    names, listing = sorted({path.name for path in written if path.parent == folder}), folder / LISTING
    if listing.exists():
        earlier = read_json(listing)
        check_format(listing, earlier.get("format"), FORMAT)
        for path in list(folder.iterdir()):
            if path.name in earlier["files"] and path.name not in names:
                path.unlink()
    if names or listing.exists():
        write_json(listing, {"format": FORMAT, "files": names}, indent=1)

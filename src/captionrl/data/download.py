"""Downloads that resume, retry, and never accept wrong bytes."""

import hashlib
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

import requests
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from captionrl.config.settings import Archive
from captionrl.data.images import decode
from captionrl.errors import UserError
from captionrl.files import replacing
from captionrl.progress import progress

TIMEOUT = 30.0  # Seconds of silence after which a transfer counts as stalled.
ATTEMPTS = 6  # In a row, without getting further.
WHOLE_ATTEMPTS = 2  # At a file that arrives with the wrong checksum.
FIRST_WAIT = 1.0
CONNECTIONS = 8


class WrongBytes(Exception):
    pass


def retrying() -> Retrying:
    return Retrying(
        retry=retry_if_exception_type((requests.RequestException, WrongBytes)),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_WAIT),
        reraise=True,
    )


def partial_file(target: Path) -> Path:
    return target.with_name(f"{target.name}.part")


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _append(archive: Archive, partial: Path) -> None:
    have = _length(partial)
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(archive.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0  # The server ignores ranges.
        bar = progress(partial.stem, total=archive.size, initial=have, unit="B", unit_scale=True)
        with bar, partial.open("ab" if have else "wb") as file:
            for chunk in response.iter_content(1 << 16):
                bar.update(file.write(chunk))
                if file.tell() > archive.size:
                    break


def _get_further(archive: Archive, partial: Path, before: int) -> None:
    try:
        _append(archive, partial)
    except requests.RequestException:
        if _length(partial) <= before:  # A cut transfer that got further costs no attempt.
            raise
    if _length(partial) <= before:
        raise WrongBytes(f"the server sends fewer than the expected {archive.size:,} bytes")


def _complete(archive: Archive, partial: Path) -> None:
    for _ in range(WHOLE_ATTEMPTS):
        while (before := _length(partial)) < archive.size:
            retrying()(_get_further, archive, partial, before)
        with partial.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found == archive.sha256:
            return
        partial.unlink()
    raise WrongBytes(f"its SHA-256 is {found}, not {archive.sha256}")


def download_archive(archive: Archive, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _complete(archive, partial_file(target))
    except (requests.RequestException, WrongBytes) as error:
        raise UserError(f"Could not download {archive.url}: {error}") from error
    partial_file(target).replace(target)


def download_images(base_url: str, files: Sequence[str], folder: Path) -> None:
    """Fetch the images that `folder` lacks. Single images have no published checksums, so each must decode whole."""

    def fetch(file: str) -> None:
        response = requests.get(f"{base_url.rstrip('/')}/{file}", timeout=TIMEOUT)
        response.raise_for_status()
        try:
            decode(io.BytesIO(response.content))
        except OSError as error:
            raise WrongBytes(f"{file} does not decode: {error}") from error
        with replacing(folder / file) as scratch:
            scratch.write_bytes(response.content)

    if outside := [file for file in files if not (folder / file).resolve().is_relative_to(folder.resolve())]:
        raise UserError(f"The image name {outside[0]!r} points outside {folder}.")
    wanted = [file for file in files if not (folder / file).exists()]
    with ThreadPoolExecutor(CONNECTIONS) as pool, progress("images", total=len(wanted), unit="image") as bar:
        try:
            for _ in pool.map(lambda file: retrying()(fetch, file), wanted):
                bar.update()
        except (requests.RequestException, WrongBytes) as error:
            raise UserError(f"Could not download from {base_url}: {error}") from error

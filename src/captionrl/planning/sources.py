"""Where the captions and the images come from: a download, a copy of COCO, the user's own data, or scenes."""

from itertools import islice
from pathlib import Path

from captionrl.config.exported import DECODER, DESCRIPTION
from captionrl.config.settings import Settings
from captionrl.data.feature_files import feature_files
from captionrl.data.karpathy import FILE_NAME
from captionrl.data.own.collection import Collection
from captionrl.data.own.folder import image_files, stamp
from captionrl.data.own.formats import split_lists
from captionrl.errors import UserError
from captionrl.planning.hashes import file_hash, short_hash

TEST2014_IMAGES = 40_775
MAX_GALLERY = 1000


class Sources:
    """Each identity changes whenever the content may have."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        data, store = settings.data, settings.store
        self.archives = {
            store / "downloads" / archive.sha256[:10] / f"{name}.zip": archive
            for name, archive in settings.downloads.archives.items()
        }
        self.scenes = store / "scenes" / short_hash("scenes", data.sizes, data.seed)
        self.single_images = store / "downloads" / "images"
        self.parts = ["train2014", "val2014", *["test2014"] * (data.split == "slides")]
        self.own = Collection(settings.captions, settings.images, data) if settings.captions else None
        self.image_count = sum((data.sizes or {}).values()) + TEST2014_IMAGES * (data.split == "slides")
        self.image_count = len(self.own.entries) if self.own else self.image_count
        self.captions, captions_identity = self._captions()
        subset = data.subset and file_hash(data.subset, "data.subset")
        start = [
            file_hash(settings.start_from / name, "start_from")
            for name in (DESCRIPTION, DECODER)
            if settings.start_from
        ]
        idle = [] if self.own else ["held_out", "language", *["seed"] * (data.split == "karpathy")]
        identity = short_hash("dataset", captions_identity, data.essentials("subset", *idle), subset, *start)
        self.dataset = store / "datasets" / f"{data.source}-{identity}"
        self.images_fetched = store / "downloads" / f"images-{identity}.done"
        # The places to read, the files that a job must wait for, and their identity.
        self.images, self.image_inputs, images_identity = self._images()
        self.identity = [self.dataset.name, images_identity]  # Of all that features are made from.
        self.images_checked = self.dataset / f"images-checked-{short_hash('features', *self.identity)}.json"
        self.gallery = self._gallery(settings.gallery) if settings.gallery else []
        self.gallery_identity = short_hash("test", [(path.as_posix(), stamp(path.stat())) for path in self.gallery])

    @staticmethod
    def _gallery(folder: Path) -> list[Path]:
        photos = list(islice(image_files(folder), MAX_GALLERY + 1))
        if not 0 < len(photos) <= MAX_GALLERY:
            raise UserError(f"gallery: {folder} must be a folder of 1 to {MAX_GALLERY:,} images")
        return photos

    def require_english(self, needed_by: list[str], key: str) -> None:
        if needed_by and self.own and self.own.language != "english":
            raise UserError(
                f"{key}: {needed_by[0]} is for English, and the captions seem to be in another language. "
                "If they are English, set data.language to english."
            )

    def imported_features(self, source: Path) -> Path:
        stamps = [(path.name, stamp(path.stat())) for path in feature_files(source)]
        return self.settings.store / "features" / f"imported-{short_hash('features', self.dataset.name, stamps)}"

    def _archive(self, name: str) -> Path:
        for path in self.archives:
            if path.stem == name:
                return path
        raise UserError(f"downloads.archives.{name}: this entry is needed")

    def _captions(self) -> tuple[Path, object]:
        settings = self.settings
        if self.own:  # The images count too, as copies of one image are kept in one split.
            files = [self.own.path, *split_lists(self.own.path)]
            stamps = self.own.folder.stamps(self.own.entries)
            return self.own.path, [[file_hash(path, "captions") for path in files], stamps]
        if settings.data.source == "scenes":
            return self.scenes / FILE_NAME, self.scenes.name
        if settings.karpathy:
            return settings.karpathy, file_hash(settings.karpathy, "karpathy")
        if settings.coco and (path := settings.coco / FILE_NAME).exists():
            return path, file_hash(path, "coco")
        return self._archive("karpathy"), settings.downloads.archives["karpathy"].sha256

    def _images(self) -> tuple[list[Path], list[Path], list[str]]:
        settings = self.settings
        if self.own:
            return [self.own.folder.path], [], []
        if settings.data.source == "scenes":
            return [self.scenes], [self.captions], [self.scenes.name]
        if settings.data.subset and not settings.coco:
            return [self.single_images], [self.images_fetched], [settings.downloads.images_url]
        if not settings.coco:
            archives = [self._archive(part) for part in self.parts]
            return archives, archives, [archive.parent.name for archive in archives]
        places, downloads = [settings.coco], []
        for part in self.parts:
            if (settings.coco / part).is_dir():
                continue
            if (zipped := settings.coco / f"{part}.zip").is_file():
                places.append(zipped)
            elif part == "test2014":
                downloads.append(self._archive(part))
            elif not settings.features:
                raise UserError(f"coco: {settings.coco} has neither the folder {part} nor {part}.zip")
        return places + downloads, downloads, [str(settings.coco.resolve())]

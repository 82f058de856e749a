"""Where the captions and the images come from: a download, the user's own copy, or generated scenes."""

from pathlib import Path

from captionrl.config.settings import Settings
from captionrl.data.karpathy import FILE_NAME
from captionrl.errors import UserError
from captionrl.planning.hashes import essentials, file_hash, short_hash


class Sources:
    """Each `*_identity` changes whenever the content may have."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        data, store = settings.data, settings.store
        self.archives = {
            store / "downloads" / archive.sha256[:10] / f"{name}.zip": archive
            for name, archive in settings.downloads.archives.items()
        }
        self.scenes = store / "scenes" / short_hash("scenes", essentials(data))
        self.single_images = store / "downloads" / "images"
        self.parts = ["train2014", "val2014", *["test2014"] * (data.split == "slides")]
        if data.source == "scenes" and (settings.coco or settings.karpathy or data.subset or data.split != "karpathy"):
            raise UserError(
                "data.source: scenes are generated, so coco, karpathy, data.subset and data.split must be unset"
            )
        if data.subset and data.split == "slides":
            raise UserError("data.subset: a subset brings its own split, so data.split cannot be 'slides'")
        self.captions, captions_identity = self._captions()
        subset = data.subset and file_hash(data.subset, "data.subset")
        identity = short_hash("dataset", captions_identity, essentials(data, "subset"), subset)
        self.dataset = store / "datasets" / f"{data.source}-{identity}"
        self.images_fetched = store / "downloads" / f"images-{identity}.done"
        # The places to read, the files that a job must wait for, and their identity.
        self.images, self.image_inputs, self.images_identity = self._images()

    def _archive(self, name: str) -> Path:
        for path in self.archives:
            if path.stem == name:
                return path
        raise UserError(f"downloads.archives.{name}: this entry is needed")

    def _captions(self) -> tuple[Path, str]:
        settings = self.settings
        if settings.data.source == "scenes":
            return self.scenes / FILE_NAME, self.scenes.name
        if settings.karpathy:
            return settings.karpathy, file_hash(settings.karpathy, "karpathy")
        if settings.coco and (path := settings.coco / FILE_NAME).exists():
            return path, file_hash(path, "coco")
        return self._archive("karpathy"), settings.downloads.archives["karpathy"].sha256

    def _images(self) -> tuple[list[Path], list[Path], list[str]]:
        settings = self.settings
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
            else:
                raise UserError(f"coco: {settings.coco} has neither the folder {part} nor {part}.zip")
        return places + downloads, downloads, [str(settings.coco.resolve())]

"""From a captions file to the prepared data set."""

from pathlib import Path

from captionrl.config.exported import read_exported
from captionrl.config.settings import Settings
from captionrl.data.dataset import write_dataset
from captionrl.data.images import ImageSource
from captionrl.data.karpathy import read_karpathy
from captionrl.data.own.collection import Collection
from captionrl.data.splits import choose_split, unscored_images


def prepare_dataset(settings: Settings, captions: Path, places: list[Path], folder: Path) -> None:
    known = read_exported(settings.start_from).words if settings.start_from else []
    if settings.captions:
        collection = Collection(settings.captions, settings.images, settings.data)
        write_dataset(collection.training_ready(), folder, collection.language, known)
        return
    images = choose_split(read_karpathy(captions), settings.data)
    if settings.data.split == "slides":
        images += unscored_images(ImageSource(places).files("test2014"))
    write_dataset(images, folder, "english", known)

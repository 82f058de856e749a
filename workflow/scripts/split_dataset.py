from pathlib import Path

from captionrl.config.settings import Data
from captionrl.data.dataset import write_dataset
from captionrl.data.images import ImageSource
from captionrl.data.karpathy import read_karpathy
from captionrl.data.splits import choose_split, unscored_images
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    data = Data(**snakemake.params.data)
    images = choose_split(read_karpathy(Path(snakemake.input.captions)), data)
    if data.split == "slides":
        images += unscored_images(ImageSource(snakemake.params.images).files("test2014"))
    write_dataset(images, Path(snakemake.output.dataset).parent)

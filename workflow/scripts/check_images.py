from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.data.image_check import check_images
from captionrl.data.images import ImageSource
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    files = Dataset(Path(snakemake.input.dataset).parent).files
    check_images(ImageSource(snakemake.params.images), files, snakemake.threads, Path(snakemake.output.checked))

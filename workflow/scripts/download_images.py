from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.data.download import download_images
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    files = Dataset(Path(snakemake.input.dataset).parent).files
    download_images(snakemake.params.url, files, Path(snakemake.params.folder))

from pathlib import Path

from captionrl.config.settings import Settings
from captionrl.data.prepare import prepare_dataset
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    settings, folder = Settings(**snakemake.params.settings), Path(snakemake.output.dataset).parent
    prepare_dataset(settings, Path(snakemake.input.captions), snakemake.params.images, folder)

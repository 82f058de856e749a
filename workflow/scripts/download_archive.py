from pathlib import Path

from captionrl.config.settings import Archive
from captionrl.data.download import download_archive
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    download_archive(Archive(**snakemake.params.archive), Path(snakemake.output.archive))

from pathlib import Path

from captionrl.config.jobs import System
from captionrl.evaluation.captioning import caption_images
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    caption_images(System(**snakemake.params.system), snakemake.wildcards.part, Path(snakemake.output.captions))

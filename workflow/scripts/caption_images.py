from pathlib import Path

from captionrl.config.jobs import Run
from captionrl.evaluation.captioning import caption_images
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    run, beam = Run(**snakemake.params.run), int(snakemake.wildcards.beam)
    caption_images(run, snakemake.wildcards.part, beam, Path(snakemake.output.captions))

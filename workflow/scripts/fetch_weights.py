from pathlib import Path

from captionrl.features.backbones import fetch_weights
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    fetch_weights(snakemake.params.name, Path(snakemake.output.weights))

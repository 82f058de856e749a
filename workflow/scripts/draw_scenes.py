from pathlib import Path

from captionrl.data.scenes import write_scenes
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    write_scenes(snakemake.params.data["sizes"], snakemake.params.data["seed"], Path(snakemake.output.captions).parent)

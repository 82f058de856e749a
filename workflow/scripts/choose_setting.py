from pathlib import Path

from captionrl.job_log import job_log
from captionrl.planning.sweeps import write_choice

with job_log(snakemake.log[0]):
    records = dict(zip(snakemake.params.labels, map(Path, snakemake.input.records), strict=True))
    write_choice(records, Path(snakemake.output.choice))

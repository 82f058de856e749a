from pathlib import Path

from captionrl.features.shards import join_shards
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    join_shards([Path(shard) for shard in snakemake.input.shards], Path(snakemake.output.features))

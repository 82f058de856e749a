from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.features.imported import import_features
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    import_features(
        snakemake.params.source, Dataset(Path(snakemake.input.dataset).parent), Path(snakemake.output.shard)
    )

from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.job_log import job_log
from captionrl.metrics.reward import prepare_tables

with job_log(snakemake.log[0]):
    references = Dataset(Path(snakemake.input.dataset).parent).training_references
    prepare_tables(snakemake.wildcards.metric, references, Path(snakemake.output.tables).parent)

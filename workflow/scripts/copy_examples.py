from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.data.examples import copy_examples
from captionrl.data.images import ImageSource
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    dataset = Dataset(Path(snakemake.input.dataset).parent)
    copy_examples(dataset, ImageSource(snakemake.params.images), Path(snakemake.output.examples))

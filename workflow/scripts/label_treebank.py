from pathlib import Path

from captionrl.data.karpathy import read_karpathy
from captionrl.job_log import job_log
from captionrl.metrics.spice.curriculum import choose_captions, training_captions
from captionrl.metrics.spice.teacher import Teacher

with job_log(snakemake.log[0]):
    captions = training_captions(read_karpathy(Path(snakemake.input.karpathy)))
    Teacher().label(choose_captions(captions, **snakemake.params)).save(Path(snakemake.output.treebank))

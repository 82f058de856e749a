from pathlib import Path

from captionrl.config.jobs import Run
from captionrl.job_log import job_log
from captionrl.training.variance import measure_variance

with job_log(snakemake.log[0]):
    estimators = {name: Run(**run) for name, run in snakemake.params.estimators.items()}
    measure_variance(estimators, snakemake.params.repeats, Path(snakemake.output.variance))

from captionrl.config.jobs import Run
from captionrl.job_log import job_log
from captionrl.training.loop import train

with job_log(snakemake.log[0]):
    train(Run(**snakemake.params.run))

from captionrl.config.jobs import Run
from captionrl.job_log import job_log
from captionrl.training.launch import launch

with job_log(snakemake.log[0]):
    launch(Run(**snakemake.params.run), snakemake.params.processes, snakemake.threads)

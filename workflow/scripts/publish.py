from captionrl.config.settings import Settings
from captionrl.job_log import job_log
from captionrl.planning.plan import Plan
from captionrl.reporting.publish import publish

with job_log(snakemake.log[0]):
    print(publish(Plan(Settings(**snakemake.params.settings))))

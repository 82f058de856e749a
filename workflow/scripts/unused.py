from captionrl.config.settings import Settings
from captionrl.job_log import job_log
from captionrl.planning.plan import Plan
from captionrl.planning.unused import unused_report

with job_log(snakemake.log[0]):
    print(unused_report(Plan(Settings(**snakemake.params.settings))))

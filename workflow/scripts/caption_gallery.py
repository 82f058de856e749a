from pathlib import Path
from tempfile import TemporaryDirectory

from captionrl.config.settings import Settings
from captionrl.inference.gallery import caption_gallery
from captionrl.job_log import job_log
from captionrl.planning.plan import Plan
from captionrl.reporting.export import export_model

with job_log(snakemake.log[0]), TemporaryDirectory() as model:
    plan = Plan(Settings(**snakemake.params.settings))
    export_model(plan, plan.row_in(snakemake.wildcards.run, snakemake.wildcards.beam), Path(model))
    caption_gallery(Path(model), plan.settings.gallery, plan.sources.gallery, Path(snakemake.output.captions))

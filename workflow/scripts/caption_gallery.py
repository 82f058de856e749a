from pathlib import Path
from tempfile import TemporaryDirectory

from captionrl.config.settings import Settings
from captionrl.data.dataset import Dataset
from captionrl.inference.gallery import caption_gallery
from captionrl.job_log import job_log
from captionrl.planning.plan import Plan
from captionrl.reporting.export import export_model

with job_log(snakemake.log[0]), TemporaryDirectory() as model:
    plan = Plan(Settings(**snakemake.params.settings))
    row = plan.row_in(snakemake.wildcards.run, snakemake.wildcards.beam)
    export_model(plan, row, Dataset(plan.sources.dataset).language, Path(model))
    caption_gallery(Path(model), plan.settings.gallery, plan.sources.gallery, Path(snakemake.output.captions))

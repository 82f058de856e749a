from captionrl.config.settings import Settings
from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource
from captionrl.job_log import job_log
from captionrl.planning.plan import Plan
from captionrl.rating.study import write_study
from captionrl.reporting.publish import publish
from captionrl.reporting.results import Results

with job_log(snakemake.log[0]):
    plan = Plan(Settings(**snakemake.params.settings))
    publish(plan)
    dataset, images = Dataset(plan.sources.dataset), ImageSource(plan.sources.images)
    print(write_study(Results(plan.results), dataset, images, plan.settings.rating, plan.results / "ratings"))

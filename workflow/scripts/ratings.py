from pathlib import Path

from captionrl.job_log import job_log
from captionrl.rating.chart import draw_ratings

with job_log(snakemake.log[0]):
    print(draw_ratings(Path(snakemake.params.results) / "ratings"))

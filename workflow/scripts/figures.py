from pathlib import Path

from captionrl.job_log import job_log
from captionrl.reporting.draw import draw_results

with job_log(snakemake.log[0]):
    print(draw_results(Path(snakemake.params.results)))

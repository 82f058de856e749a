from pathlib import Path

from captionrl.evaluation.run_scores import score_validations
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    score_validations(Path(snakemake.input.record), Path(snakemake.input.dataset).parent, Path(snakemake.output.curves))

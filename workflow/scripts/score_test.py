from pathlib import Path

from captionrl.evaluation.run_scores import score_test
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    captions, dataset = Path(snakemake.input.captions), Path(snakemake.input.dataset).parent
    score_test(captions, dataset, snakemake.wildcards.scorer, Path(snakemake.output.scores))

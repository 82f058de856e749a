from pathlib import Path

from captionrl.files import write_json
from captionrl.job_log import job_log

with job_log(snakemake.log[0]):
    for path, run in snakemake.params.jobs.items():
        write_json(Path(path), run, indent=1)
        print(path)

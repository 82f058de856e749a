import sys
from pathlib import Path

from captionrl.errors import UserError
from captionrl.planning.plan import Plan
from captionrl.planning.resources import grown, job_threads


configfile: "config.yaml"


try:
    PLAN = Plan(config)
except UserError as error:
    sys.exit(f"The configuration is not valid.\n{error}")

SETTINGS, SOURCES = PLAN.settings, PLAN.sources
STORE, DATASET, KARPATHY = SETTINGS.store, SOURCES.dataset, SOURCES.captions
LOGS = STORE / "logs"
RUN = STORE / "runs" / "{run}"
ENVIRONMENT = "../../envs/captionrl.yaml"
THREADS = job_threads(SETTINGS.threads, workflow.resource_settings.cores)


wildcard_constraints:
    run=r"[^/]+",
    features=r"[^/]+",
    beam=r"\d+",
    scorer=r"[a-z_]+",
    metric=r"[a-z_]+",
    version=r"[0-9a-f]+",


def job(describe):
    """Hands a job its settings without Snakemake watching them, which it skips for functions of `output`.

    A folder's name holds a hash of all that decides its content. The rest, such as the device or a label,
    must rerun nothing.
    """
    return lambda wildcards, output: describe(wildcards)


def run_settings(wildcards):
    return PLAN.runs[wildcards.run].model_dump(mode="json")


def run_inputs(run):
    start = [run.start / "model.safetensors"] if run.start else []
    tables = [folder / "index.json" for folder in run.tables.values()]
    return [run.dataset / "images.json", run.features, *start, *tables]


onstart:
    from captionrl.planning.preflight import preflight

    pending = [path for each in workflow.dag.needrun_jobs() for path in each.output]
    try:
        if pending:
            logger.info(preflight(PLAN, pending, local=not workflow.non_local_exec))
    except UserError as error:
        sys.exit(f"Cannot start.\n{error}")

import sys
from pathlib import Path

from captionrl.config.layers import load_settings
from captionrl.config.settings import GROUPS
from captionrl.errors import UserError
from captionrl.planning.plan import Plan
from captionrl.planning.resources import grown, job_threads
from captionrl.project import announce_package

ROOT = Path(str(workflow.current_basedir)).resolve().parents[1]  # A checkout, or the installed package.
try:
    PLAN = Plan(load_settings(ROOT, config))
except UserError as error:
    sys.exit(f"The configuration is not valid.\n{error}")

SETTINGS, SOURCES = PLAN.settings, PLAN.sources
STORE, DATASET, KARPATHY = SETTINGS.store, SOURCES.dataset, SOURCES.captions
LOGS = STORE / "logs"
RUN = STORE / "runs" / "{run}"
FEATURES = STORE / "features" / "{features}"
ENVIRONMENT = str(ROOT / "envs" / "captionrl.yaml")
THREADS = job_threads(SETTINGS.threads, workflow.resource_settings.cores)
GPU = int(SETTINGS.device != "cpu")
announce_package()


wildcard_constraints:
    run=r"[^/]+",
    features=r"[^/]+",
    beam=r"[0-9a-f-]+",
    scorer=r"[a-z_]+",
    metric=r"[a-z_]+",
    version=r"[0-9a-f]+",


def job(describe):
    """Hands a job its settings without Snakemake watching them, which it skips for functions of `output`.

    A folder's name holds a hash of all that decides its content. The rest, such as the device or a label,
    must rerun nothing.
    """
    return lambda wildcards, output: describe(wildcards)


def undated(*paths):
    """Inputs whose content is in the hash of what is made from them, so that their dates must rerun nothing."""
    return [ancient(path) for path in paths]


def all_settings(wildcards):
    return SETTINGS.model_dump(mode="json")


def run_settings(wildcards):
    return PLAN.runs[wildcards.run].model_dump(mode="json")


def run_data(run):
    return [run.dataset / "images.json", run.features, *(folder / "index.json" for folder in run.tables.values())]


def run_inputs(run):
    return undated(*run_data(run), *([run.start / "model.safetensors"] if run.start else []))


def row_of(wildcards):
    return PLAN.row_in(wildcards.run, wildcards.beam)


def row_models(wildcards):
    return [run.folder / "model.safetensors" for run in row_of(wildcards).system.runs]


def sweep_of(wildcards):
    return PLAN.choices(*GROUPS)[STORE / "choices" / f"{wildcards.version}.json"]


def finished(*groups):
    """The inputs of a target. They grow once the sweeps with `choose` have chosen."""

    def files(wildcards):
        for choice in PLAN.choices(*groups):
            checkpoints.choose_setting.get(version=choice.stem)
        PLAN.read_choices()
        return PLAN.target_files(*groups)

    return [*PLAN.target_files(*groups), files] if PLAN.choices(*groups) else PLAN.target_files(*groups)


def reported():
    """What `snakemake --report` shows. A target declares no output, so the published files come as its inputs."""
    if not any(argument.partition("=")[0] in ("--report", "--reporter") for argument in sys.argv):
        return []
    kinds = {"Report": "report.html", "Figures": "figures/*.png", "Scores": "*.csv"}
    files = [(path, category) for category, pattern in kinds.items() for path in sorted(PLAN.results.glob(pattern))]
    return [report(str(path), category=category, labels={"Name": path.stem}) for path, category in files]


onstart:
    from captionrl.planning.preflight import preflight

    pending = [path for each in workflow.dag.needrun_jobs() for path in each.output]
    try:
        if pending:
            conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
            print(preflight(PLAN, pending, not workflow.non_local_exec, conda), file=sys.stderr)
    except UserError as error:
        sys.exit(f"Cannot start.\n{error}")

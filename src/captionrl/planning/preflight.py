"""Checks, before the first job, that the machine has what the pending jobs need."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

import requests

from captionrl.config.plugins import load_class
from captionrl.data.caption_files import read_results
from captionrl.data.download import partial_file
from captionrl.data.feature_files import feature_files
from captionrl.errors import UserError
from captionrl.metrics.reward import UserFunction
from captionrl.planning.plan import Plan

SMALLER = (
    "Smaller ways to run: `make demo` needs no COCO and no Java, and "
    "`--configfile workflow/presets/coco-small.yaml` needs about 8 GB."
)
JAVA_REMEDY = (
    "The official scorers need Java, and there is no `java` on the PATH. Install one (`apt install "
    "default-jre-headless` or `conda install -c conda-forge openjdk`), or use our own scorers with "
    "`--config official_scores=false`."
)
IMAGE_BYTES = 165_000  # COCO's mean.
CHANNELS, STRIDE = 2048, 32  # Of ResNets and Inception-v3. Other encoders' sizes are estimated with these too.
WEIGHTS_BYTES = 180e6
COCO_WORDS = 10_000
BASE_MODEL, BASE_OBJECTIVE = "captionrl.models.base:Decoder", "captionrl.objectives.base:Objective"


def bytes_needed(plan: Plan, pending: set[Path]) -> float:
    sources, images = plan.sources, plan.sources.image_count
    total: float = images * IMAGE_BYTES * (sources.images_fetched in pending)
    for path in pending:
        if path in sources.archives:
            total += sources.archives[path].size - _on_disk(partial_file(path))
        elif path.match("shard-*.h5"):
            encoder, rows = plan.encoders[path.parent.name], images / len(plan.shards(path.parent))
            patch = re.search(r"(?:patch|vit_._)(\d\d)", encoder.weights)
            regions = (encoder.grid or encoder.size / (int(patch[1]) if patch else STRIDE)) ** 2 * encoder.spatial
            total += max(0, rows * (1 + regions) * CHANNELS * 2 - _on_disk(path.with_suffix(".part")))
        elif path.name == "imported.h5" and plan.settings.features:  # fp16 is smaller, but padding is added.
            total += sum(map(_on_disk, feature_files(plan.settings.features)))
        elif path.name == "run.json":
            width = plan.runs[path.parent.name].model.width
            # Weights, Adam's two moments and three copies of the best weights, all in fp32, and the exported encoder.
            total += 6 * 4 * width * (2 * COCO_WORDS + CHANNELS + 14 * width) + WEIGHTS_BYTES
    return total


def _on_disk(path: Path) -> int:
    return path.stat().st_blocks * 512 if path.exists() else 0


def network_fault(plan: Plan, pending: set[Path]) -> str | None:
    urls = [archive.url for path, archive in plan.sources.archives.items() if path in pending]
    for url in urls + [plan.settings.downloads.images_url] * (plan.sources.images_fetched in pending):
        try:
            with requests.get(url, stream=True, timeout=10) as response:
                if url in urls:  # The folder of images has no listing, so any answer from it will do.
                    response.raise_for_status()
        except requests.RequestException as error:
            cause = f"HTTP {error.response.status_code}" if error.response is not None else type(error).__name__
            return (
                f"The network check failed: {url} cannot be downloaded ({cause}). Check the connection or proxy, "
                "or name copies that you have with `--config coco=DIR` and `karpathy=FILE`."
            )
    return None


def check_own_code(plan: Plan) -> None:
    """Importing it can take seconds, so a dry run checks only that its modules exist."""
    for run in plan.runs.values():
        for path in run.own_code:
            if path in run.reward:
                UserFunction(path)
            else:
                load_class(path, resolve_name(BASE_MODEL if path == run.model.decoder else BASE_OBJECTIVE))


def preflight(plan: Plan, outputs: Iterable[str], local: bool, conda: bool = False) -> str:
    """`outputs` are those of the pending jobs. Returns what was found, or raises with every fault."""
    pending, settings = set(map(Path, outputs)), plan.settings
    settings.store.mkdir(parents=True, exist_ok=True)
    needed, free = bytes_needed(plan, pending), shutil.disk_usage(settings.store).free
    found = [f"Disk: about {needed / 1e9:.1f} GB still needed in {settings.store}, {free / 1e9:.1f} GB free."]
    if local and any(path.name in ("features.h5", "run.json") for path in pending):
        from captionrl.hardware import choose_hardware  # Imports torch, which only a real run should wait for.

        found.append(f"Device: {choose_hardware(settings.device, settings.precision)}.")
    check_own_code(plan)
    for system in settings.systems.values():
        read_results(system.file)
    faults = [network_fault(plan, pending)]
    if needed > free:
        faults.append("There is not enough disk. Free some, or move the store with `--config store=DIR`.")
    scoring = any(path.name.startswith("scores-") or path.parent.name == "choices" for path in pending)
    if scoring and settings.official_scores and not (conda or shutil.which("java")):
        faults.append(JAVA_REMEDY)
    if scoring and settings.official_spice:
        from captionrl.evaluation.official import spice_class_path

        spice_class_path()
    if any(faults):
        raise UserError("\n".join([*found, *filter(None, faults), SMALLER]))
    return "\n".join(found)

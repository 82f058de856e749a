"""python -m benchmarks [--peer DIR] [--only PREFIX] [--csv FILE]"""

import argparse
import csv
import tempfile
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import torch

from benchmarks import features, rewards, rollouts, spice, steps
from benchmarks.harness import FP32, Case, Context, Sides, Timing, measure
from benchmarks.utilisation import operations, product_rate
from captionrl.hardware import choose_hardware, keep_freed_memory

PEER_NEEDS = ("six", "yacs")


def report(case: Case, sides: Sides, timing: Timing, context: Context) -> list:
    ratio = timing.ours / timing.peer if timing.peer else None
    line = f"{case.name:32} {timing.ours:11,.1f}/s"
    if ratio:
        line += f" against {timing.peer:9,.1f}/s: {ratio:6.2f}×"
        line += f", target {case.target:.3g}× {'met' if ratio >= case.target else 'MISSED'}" if case.target else ""
    if sides.dtype:
        rate = operations(sides.ours) * timing.ours / sides.amount
        line += f"; {rate / product_rate(context.device, sides.dtype):.0%} of the product rate"
    print(f"{line}; first call {timing.first_call:.2f} s", flush=True)
    return [case.name, *(f"{value:.6g}" if value else "" for value in (timing.ours, timing.peer, ratio, case.target))]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time captionrl beside the tools it replaces."
    )
    parser.add_argument(
        "--peer", type=Path, help="a checkout of ruotianluo/ImageCaptioning.pytorch with its cider submodule"
    )
    parser.add_argument(
        "--only", action="append", metavar="PREFIX", help="run only the cases that begin so; may be repeated"
    )
    parser.add_argument("--csv", type=Path, help="write case,ours,peer,ratio,target, in work per second")
    parser.add_argument("--rounds", type=int, default=3, help="timed calls of a slow peer (default 3)")
    arguments = parser.parse_args()
    for part in ("captioning", "cider/pyciderevalcap") if arguments.peer else ():
        if not (arguments.peer / part).is_dir():
            parser.error(f"{arguments.peer} has no {part}. Clone it with --recurse-submodules.")
    if arguments.peer and (absent := [name for name in PEER_NEEDS if not find_spec(name)]):
        parser.error(f"The peer needs more packages: pip install {' '.join(absent)}")
    keep_freed_memory()
    hardware = choose_hardware("auto", "auto")
    with tempfile.TemporaryDirectory() as scratch:
        context = Context(arguments.peer and arguments.peer.resolve(), hardware.device, Path(scratch))
        cases = [*steps.cases(context), *rollouts.CASES, *features.cases(context), *rewards.CASES, *spice.CASES]
        chosen = [case for case in cases if case.name.startswith(tuple(arguments.only or [""]))]
        if not chosen:
            parser.error(f"no case begins so. The cases are: {', '.join(case.name for case in cases)}")
        print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}", flush=True)
        with (arguments.csv or context.scratch / "unasked.csv").open("w", newline="", buffering=1) as file:
            rows = csv.writer(file, lineterminator="\n")
            rows.writerow(["case", "ours", "peer", "ratio", "target"])
            for _, group in groupby(chosen, lambda case: case.name.removesuffix(FP32)):
                built = {case: case.build(context) for case in group}
                timings = measure(list(built.values()), arguments.rounds)
                rows.writerows(
                    report(*each, timing, context) for each, timing in zip(built.items(), timings, strict=True)
                )


if __name__ == "__main__":
    main()

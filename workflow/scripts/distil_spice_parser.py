import sys
from pathlib import Path

from captionrl.metrics.spice.parser import save_weights
from captionrl.metrics.spice.perceptron import train
from captionrl.metrics.spice.treebank import Treebank

sys.stderr = Path(snakemake.log[0]).open("w")  # noqa: SIM115
save_weights(Path(snakemake.output.weights), train(Treebank.load(Path(snakemake.input.treebank))))

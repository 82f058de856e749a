from pathlib import Path

from captionrl.job_log import job_log
from captionrl.metrics.spice.parser import save_weights
from captionrl.metrics.spice.perceptron import train
from captionrl.metrics.spice.treebank import Treebank

with job_log(snakemake.log[0]):
    save_weights(Path(snakemake.output.weights), train(Treebank.load(Path(snakemake.input.treebank))))

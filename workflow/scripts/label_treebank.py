import sys
from pathlib import Path

from captionrl.data.karpathy import read_karpathy
from captionrl.metrics.spice.curriculum import choose_captions, training_captions
from captionrl.metrics.spice.teacher import Teacher

sys.stderr = Path(snakemake.log[0]).open("w")  # noqa: SIM115
captions = choose_captions(training_captions(read_karpathy(Path(snakemake.input.karpathy))), **snakemake.params)
Teacher().label(captions).save(Path(snakemake.output.treebank))

from pathlib import Path

from captionrl.config.settings import Encoder
from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource
from captionrl.features.encoder import ImageEncoder
from captionrl.features.extract import extract_features, shard_of
from captionrl.hardware import claim_hardware
from captionrl.job_log import job_log

with job_log(snakemake.log[0]), claim_hardware(*snakemake.params.hardware) as hardware:
    encoder = ImageEncoder(Encoder(**snakemake.params.encoder), Path(snakemake.input.weights), hardware)
    dataset = Dataset(Path(snakemake.input.dataset).parent)
    files = shard_of(dataset.files, int(snakemake.wildcards.number), int(snakemake.wildcards.shards))
    extract_features(encoder, ImageSource(snakemake.params.images), files, Path(snakemake.output.shard))

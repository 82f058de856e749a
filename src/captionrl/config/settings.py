"""The schema of config.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from captionrl.config.decoding import Decoding
from captionrl.config.strict import Name, Strict

Precision = Literal["auto", "bf16", "fp32"]
Device = Literal["auto", "cpu", "cuda"]
Language = Literal["english", "words", "characters"]
GROUPS = ("scst_ppo", "policy_gradient", "control", "runs")  # The settings that list runs.


class Archive(Strict):
    url: str
    """Where the file is downloaded from."""
    size: PositiveInt
    """Its length in bytes."""
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """Its checksum."""


class Downloads(Strict):
    archives: dict[Literal["karpathy", "train2014", "val2014", "test2014"], Archive]
    """COCO's image archives and the Karpathy split."""
    images_url: str
    """Where a subset's images are fetched one by one."""


class Data(Strict):
    source: Literal["coco", "scenes", "own"] = "coco"
    """`coco`, the demo's `scenes`, or `own`, which setting `captions` selects."""
    split: Literal["karpathy", "slides"] = "karpathy"
    """`slides` draws a seeded split of the given sizes, and adds test2014 for the COCO test server."""
    subset: Path | None = None
    """A CSV file of `image_id,split` that replaces the split. Only its images are downloaded."""
    sizes: dict[Literal["train", "val", "test"], PositiveInt] | None = Field(None, min_length=3)
    """Images in each split. COCO data of other sizes is refused, so it never appears under this `name`."""
    seed: NonNegativeInt = 0
    """Seeds the scenes, the slides' split and the split of your own data."""
    held_out: float = Field(0.1, gt=0, lt=0.5)
    """The share of your own images that validate, and the share that test, if the captions give no split."""
    language: Language | Literal["auto"] = "auto"
    """How your own captions are tokenized: `english`, `words` or `characters`. METEOR and SPICE need `english`."""


class Encoder(Strict):
    weights: str
    """A pretrained network by its name in timm, or as `torchvision/NAME` or `torchvision/NAME.WEIGHTS`."""
    size: int = Field(ge=32, le=2048)
    """Images are resized to a square of this many pixels."""
    spatial: bool = True
    """Whether to store the regions as well as one summary. Attention needs them."""
    grid: PositiveInt | None = None
    """Regions are averaged down to this many a side. Null keeps them all."""


class Model(Strict):
    decoder: str
    """`fc`, `show_tell`, `att2in`, `att2in2`, `updown`, `transformer`, or your own as `module:Class`."""
    options: dict[str, bool | int | float | str] = {}
    """Keyword arguments of the decoder. Of the built-in ones, only `transformer` has any."""
    label: str | None = None
    """The name in tables and plots."""
    encoder: str
    """An entry of `encoders`."""
    width: PositiveInt = 512
    """The size of embeddings, hidden state and attention."""
    normalize: bool = False
    """Layer-normalise the image before and after its projection, in `fc` and `show_tell`. Neither document does."""
    quick_start: bool = False
    """Begin with the words' frequencies as output bias, small embeddings and open forget gates."""
    min_count: PositiveInt | Literal["auto"] = 6
    """Rarer training words become UNK. `auto` is the highest value up to 6 that keeps 98% of the text."""
    max_length: Annotated[int, Field(ge=1, le=256)] | Literal["auto"] = 16
    """The most words in a caption. `auto` fits 99% of the training captions."""
    beam: PositiveInt = 2
    """The beam width in validation and test. 1 is greedy decoding."""


class Variance(Strict):
    estimators: dict[Name, dict[str, Any]] = {}
    """Estimators to compare at the MLE checkpoint, written like entries of `methods`."""
    model: str = "show_tell"
    """Whose MLE checkpoint is used."""
    images: PositiveInt = 64
    """Training images in the fixed batch."""
    repeats: int = Field(32, ge=2)
    """Gradient estimates drawn from each estimator."""
    samples: PositiveInt = 1
    """Captions for each image."""


class Ensemble(Strict):
    runs: list[str] = Field(min_length=1)
    """Its members, as `model/method`. They need the same `min_count`. The first gives the beam and the length limit."""
    across_seeds: bool = False
    """One ensemble of every seed's runs, in place of one for each seed."""
    label: str | None = None
    """The name in tables."""
    against: str | None = None
    """The row that tables test it against. Null is its first member."""


class OtherSystem(Strict):
    file: Path
    """A COCO results file with a caption for each test image. Other images are ignored."""
    label: str | None = None
    """The name in tables."""
    against: str | None = None
    """The row that tables test it against, as `model/method`. It joins that row's tables, and with null all."""


class Rating(Strict):
    runs: list[str] = []
    """The rows to rate, by their first seed. Empty is all."""
    images: int = Field(50, ge=2, le=2000)
    """Test images on the page. The slides' study had 492."""
    seed: NonNegativeInt = 0
    """Draws the images, and one reference for each."""


class Settings(Strict):
    based_on: Name | None = None
    """A preset in `workflow/presets` that these settings are laid over."""
    name: Name
    """Results go to `results/<name>`."""
    title: str
    """Describes the data on every table and plot."""
    store: Path = Path("store")
    """The folder of downloads, features and runs. Move it to scratch storage on a cluster."""
    coco: Path | None = None
    """A copy of COCO to use instead of downloading. It is never written to."""
    karpathy: Path | None = None
    """A copy of `dataset_coco.json`, or of the zip that holds it, if it is not in `coco`."""
    captions: Path | None = None
    """Your own captions, to train on instead of COCO."""
    images: Path | None = None
    """The folder of your own images. Null is the folder of `captions`."""
    features: Path | None = None
    """Precomputed features to use instead of the encoders: a folder of .npy or .npz files, or bottom-up TSV."""
    start_from: Path | None = None
    """An exported model to fine-tune. It replaces the model of every run."""
    data: Data
    """Which images train, validate and test."""
    downloads: Downloads
    """Addresses and checksums."""
    encoders: dict[Name, Encoder]
    """Frozen image networks, by name."""
    models: dict[Name, Model]
    """Captioners, by name."""
    rewards: dict[Name, Annotated[dict[str, float], Field(min_length=1)]]
    """Weighted sums of metrics, or of functions given as `module:function`, by name."""
    methods: dict[Name, dict[str, Any]]
    """Ways to train, by name."""
    scst_ppo: list[str] = []
    """The runs of the SCST-PPO paper's table, as `model/method`."""
    policy_gradient: list[str] = []
    """The runs of the policy-gradient slides' table."""
    control: list[str] = []
    """Runs to compare by the images, updates and minutes that each needs to reach the first one's best score."""
    runs: list[str] = []
    """Further runs of your own."""
    ensembles: dict[Name, Ensemble] = {}
    """Ensembles of runs, by name. They join the table of `runs` as `ensemble/<name>`."""
    systems: dict[Name, OtherSystem] = {}
    """Captions from elsewhere, by name. They join the tables and tests as `other/<name>`."""
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    """Every run is made once for each seed."""
    variance: Variance = Variance()
    """The measurement of gradient variance."""
    test_beam: PositiveInt | None = None
    """Replaces each model's `beam` in the test alone, so changing it retrains nothing."""
    decoding: Decoding = Decoding()
    """How the test is decoded, and exported models by default. Changing it retrains nothing."""
    score_on: Literal["test", "val"] = "test"
    """`val` fills the tables from validation, in `results/<name>-val`, for choosing `decoding` and `ensembles`."""
    gallery: Path | None = None
    """A folder of up to 1,000 images that every row captions, for the grid of pictures."""
    server_scores: dict[str, dict[str, float]] = {}
    """What the COCO test server returned with 5 references, by `model/method` and then by metric."""
    rating: Rating = Rating()
    """The page on which people rate captions."""
    official_scores: bool = True
    """Score the test captions with pycocoevalcap, which needs Java, and check our scorers against it."""
    official_spice: bool = False
    """Add the Java SPICE, which needs CoreNLP."""
    device: Device = "auto"
    """`cpu`, `cuda`, or `auto`, which takes CUDA when it is present."""
    precision: Precision = "auto"
    """`fp32`, `bf16`, or `auto`, which takes bf16 where the hardware has it."""
    gpus_per_run: PositiveInt = 1
    """Processes that share each batch of a run, one for each GPU, on one machine."""
    feature_shards: PositiveInt | None = None
    """Jobs that share an encoder's images. Null is one for every 16,384."""
    threads: PositiveInt | None = None
    """CPU threads of a training job. Null is half of `--cores`, at most 8."""

    def listed_models(self) -> list[str]:
        lists = [*(getattr(self, group) for group in GROUPS), *(entry.runs for entry in self.ensembles.values())]
        return list(dict.fromkeys(run.partition("/")[0] for runs in lists for run in runs))

rule download_archive:
    output:
        archive=STORE / "downloads" / "{version}" / "{name}.zip",
    log:
        LOGS / "download_archive" / "{name}-{version}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        archive=job(lambda w: SETTINGS.downloads.archives[w.name].model_dump()),
    script:
        "../scripts/download_archive.py"


rule download_images:
    input:
        dataset=DATASET / "images.json",
    output:
        touch(SOURCES.images_fetched),
    log:
        LOGS / "download_images" / f"{DATASET.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        url=job(lambda w: SETTINGS.downloads.images_url),
        folder=job(lambda w: SOURCES.single_images),
    script:
        "../scripts/download_images.py"


rule draw_scenes:
    output:
        captions=SOURCES.scenes / "dataset_coco.json",
    log:
        LOGS / "draw_scenes" / f"{SOURCES.scenes.name}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(1000),
        runtime=grown(10),
    params:
        data=job(lambda w: SETTINGS.data.model_dump()),
    script:
        "../scripts/draw_scenes.py"


rule split_dataset:
    """The split, the vocabulary, the encoded captions and the held-out references."""
    input:
        # The folder's name holds the captions' checksum, so their date is of no interest.
        captions=ancient(KARPATHY),
        server_images=SOURCES.image_inputs if "test2014" in SOURCES.parts else [],
    output:
        dataset=DATASET / "images.json",
    log:
        LOGS / "split_dataset" / f"{DATASET.name}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(4000),
        runtime=grown(15),
    params:
        data=job(lambda w: SETTINGS.data.model_dump()),
        images=job(lambda w: SOURCES.images),
    script:
        "../scripts/split_dataset.py"


rule prepare_reward:
    """One metric's statistics of the training captions. Runs map them, so they share one copy."""
    input:
        dataset=DATASET / "images.json",
    output:
        tables=DATASET / "tables" / "{metric}-{version}" / "index.json",
    log:
        LOGS / "prepare_reward" / f"{DATASET.name}-{{metric}}-{{version}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(4000),
        runtime=grown(20),
    script:
        "../scripts/prepare_reward.py"


rule copy_examples:
    """A seeded sample of test images, for the grid of captions."""
    input:
        SOURCES.image_inputs,
        dataset=DATASET / "images.json",
    output:
        examples=directory(PLAN.examples),
    log:
        LOGS / "copy_examples" / f"{PLAN.examples.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        images=job(lambda w: SOURCES.images),
    script:
        "../scripts/copy_examples.py"

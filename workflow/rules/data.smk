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
        dataset=ancient(DATASET / "images.json"),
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
        captions=ancient(KARPATHY),
        server_images=undated(*SOURCES.image_inputs) if "test2014" in SOURCES.parts else [],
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
        settings=job(all_settings),
        images=job(lambda w: SOURCES.images),
    script:
        "../scripts/split_dataset.py"


rule prepare_reward:
    """One metric's statistics of the training captions. Runs map them, so they share one copy."""
    input:
        dataset=ancient(DATASET / "images.json"),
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


rule check_images:
    input:
        undated(*SOURCES.image_inputs),
        dataset=ancient(DATASET / "images.json"),
    output:
        checked=SOURCES.images_checked,
    log:
        LOGS / "check_images" / f"{SOURCES.images_checked.stem}.log",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=grown(4000),
        runtime=grown(30),
    params:
        images=job(lambda w: SOURCES.images),
    script:
        "../scripts/check_images.py"

rule fetch_weights:
    output:
        weights=STORE / "weights" / "{name}.safetensors",
    log:
        LOGS / "fetch_weights" / "{name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        name=job(lambda w: next(e.weights for e in PLAN.encoders.values() if PLAN.weights(e).stem == w.name)),
    script:
        "../scripts/fetch_weights.py"


rule extract_features:
    """One shard of one encoder's features. Its partial file is no declared output, so a failed job resumes."""
    input:
        undated(*SOURCES.image_inputs, SOURCES.images_checked),
        dataset=ancient(DATASET / "images.json"),
        weights=lambda w: ancient(PLAN.weights(PLAN.encoders[w.features])),
    output:
        shard=FEATURES / "shard-{number,[0-9]+}-of-{shards,[0-9]+}.h5",
    log:
        LOGS / "extract_features" / "{features}-{number}-of-{shards}.log",
    benchmark:
        LOGS / "extract_features" / "{features}-{number}-of-{shards}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        gpu=GPU,
        mem_mb=grown(8000),
        runtime=grown(60),
    params:
        encoder=job(lambda w: PLAN.encoders[w.features].model_dump()),
        images=job(lambda w: SOURCES.images),
        hardware=job(lambda w: (SETTINGS.device, SETTINGS.precision)),
    script:
        "../scripts/extract_features.py"


rule import_features:
    input:
        dataset=ancient(DATASET / "images.json"),
    output:
        shard=FEATURES / "imported.h5",
    log:
        LOGS / "import_features" / "{features}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(4000),
        runtime=grown(240),
    params:
        source=job(lambda w: SETTINGS.features),
    script:
        "../scripts/import_features.py"


rule join_features:
    """A small file that presents the shards as one."""
    input:
        shards=lambda w: undated(*PLAN.shards(STORE / "features" / w.features)),
    output:
        features=FEATURES / "features.h5",
    log:
        LOGS / "join_features" / "{features}.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/join_features.py"

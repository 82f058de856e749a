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
    input:
        SOURCES.image_inputs,
        dataset=DATASET / "images.json",
        weights=lambda w: PLAN.weights(PLAN.encoders[w.features]),
    output:
        features=STORE / "features" / "{features}" / "features.h5",
    log:
        LOGS / "extract_features" / "{features}.log",
    benchmark:
        LOGS / "extract_features" / "{features}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        gpu=1,
        mem_mb=grown(8000),
        runtime=grown(240),
    params:
        encoder=job(lambda w: PLAN.encoders[w.features].model_dump()),
        images=job(lambda w: SOURCES.images),
        hardware=job(lambda w: (SETTINGS.device, SETTINGS.precision)),
    script:
        "../scripts/extract_features.py"

rule caption_images:
    """Beam search over the test split or, for the COCO test server, over val2014 or test2014."""
    input:
        model=RUN / "model.safetensors",
        features=lambda w: ancient(PLAN.runs[w.run].features),
    output:
        captions=RUN / "beam{beam}" / "{part,test|val2014|test2014}.json",
    log:
        LOGS / "caption_images" / "{run}-beam{beam}-{part}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=grown(6000),
        runtime=grown(60),
    params:
        run=job(run_settings),
    script:
        "../scripts/caption_images.py"


rule score_test:
    input:
        captions=RUN / "beam{beam}" / "test.json",
        dataset=ancient(DATASET / "images.json"),
    output:
        scores=RUN / "beam{beam}" / "scores-{scorer}-{version}.json",
    log:
        LOGS / "score_test" / "{run}-beam{beam}-{scorer}-{version}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(12000 if SETTINGS.official_spice else 4000),
        runtime=grown(30),
    script:
        "../scripts/score_test.py"


rule score_validations:
    input:
        record=RUN / "run.json",
        dataset=ancient(DATASET / "images.json"),
    output:
        curves=RUN / "curves-{version}.json",
    log:
        LOGS / "score_validations" / "{run}-{version}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grown(4000),
        runtime=grown(30),
    script:
        "../scripts/score_validations.py"

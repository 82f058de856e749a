rule caption_images:
    """Captions a held-out split or, for the COCO test server, all of val2014 or test2014."""
    input:
        models=row_models,
        features=lambda w: undated(*(run.features for run in row_of(w).system.runs)),
    output:
        captions=RUN / "beam{beam}" / "{part,test|val|val2014|test2014}.json",
    log:
        LOGS / "caption_images" / "{run}-beam{beam}-{part}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=grown(6000),
        runtime=grown(60),
    params:
        system=job(lambda w: row_of(w).system.model_dump(mode="json")),
    script:
        "../scripts/caption_images.py"


rule caption_gallery:
    input:
        models=row_models,
        weights=lambda w: undated(*PLAN.row_weights(row_of(w))),
    output:
        captions=RUN / "beam{beam}" / "gallery-{version}.json",
    log:
        LOGS / "caption_gallery" / "{run}-beam{beam}-{version}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=grown(6000),
        runtime=grown(60),
    params:
        settings=job(all_settings),
    script:
        "../scripts/caption_gallery.py"


rule score_test:
    input:
        captions=RUN / "beam{beam}" / f"{SETTINGS.score_on}.json",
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

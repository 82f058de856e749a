rule train:
    """One model, method and seed. Its checkpoint is no declared output, so a failed job resumes."""
    input:
        lambda w: run_inputs(PLAN.runs[w.run]),
    output:
        model=RUN / "model.safetensors",
        record=RUN / "run.json",
    log:
        LOGS / "train" / "{run}.log",
    benchmark:
        LOGS / "train" / "{run}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS * SETTINGS.gpus_per_run
    resources:
        gpu=GPU * SETTINGS.gpus_per_run,
        mem_mb=grown(12000 * SETTINGS.gpus_per_run),
        runtime=grown(720),
    params:
        run=job(run_settings),
        processes=job(lambda w: SETTINGS.gpus_per_run),
    script:
        "../scripts/train.py"


checkpoint choose_setting:
    """Picks a sweep's best run on validation. Only then is it known what the other seeds and the test must run."""
    input:
        records=lambda w: [run.folder / "run.json" for _, run in sweep_of(w).tried],
    output:
        choice=STORE / "choices" / "{version}.json",
    log:
        LOGS / "choose_setting" / "{version}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        labels=job(lambda w: [label for label, _ in sweep_of(w).tried]),
    script:
        "../scripts/choose_setting.py"


rule measure_variance:
    input:
        [path for run in PLAN.estimators.values() for path in run_inputs(run)],
    output:
        variance=PLAN.variance,
    log:
        LOGS / "measure_variance" / f"{PLAN.variance.stem}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        gpu=GPU,
        mem_mb=grown(12000),
        runtime=grown(60),
    params:
        estimators=job(lambda w: {name: run.model_dump(mode="json") for name, run in PLAN.estimators.items()}),
        repeats=job(lambda w: SETTINGS.variance.repeats),
    script:
        "../scripts/measure_variance.py"

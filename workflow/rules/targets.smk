# The targets declare no output. They copy what the store holds into results/<name> every time, so the files
# that are committed there never stand in for a run.


rule all:
    """Both documents, and your own runs."""
    input:
        PLAN.target_files("scst_ppo", "policy_gradient", "runs"),
    log:
        LOGS / f"publish-{SETTINGS.name}.log",
    default_target: True
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/publish.py"


rule scst_ppo:
    """The SCST-PPO paper's table and curves."""
    input:
        PLAN.target_files("scst_ppo"),
    log:
        LOGS / f"publish-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/publish.py"


rule policy_gradient:
    """The policy-gradient slides' table and plots."""
    input:
        PLAN.target_files("policy_gradient"),
    log:
        LOGS / f"publish-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/publish.py"


rule figures:
    """Redraws the tables and figures from results/<name> alone. It has no inputs, so it never trains."""
    log:
        LOGS / f"figures-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        results=PLAN.results,
    script:
        "../scripts/figures.py"

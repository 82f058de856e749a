rule figures:
    """Redraws the tables, figures and report from results/<name> alone. It has no inputs, so it never trains."""
    log:
        LOGS / f"figures-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        results=PLAN.results,
    script:
        "../scripts/figures.py"


rule rating_page:
    """Publishes as `all` does, then writes the page on which people grade the captions."""
    input:
        finished(*GROUPS),
    log:
        LOGS / f"rating_page-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=job(all_settings),
    script:
        "../scripts/rating_page.py"


rule ratings:
    """Reads the raters' returned files into a chart and a table."""
    log:
        LOGS / f"ratings-{SETTINGS.name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        results=PLAN.results,
    script:
        "../scripts/ratings.py"

# One machine. Snakemake loads this by itself.

# Folders are named by a hash of their settings, so a changed setting already makes new jobs. Snakemake's other
# triggers would only delete features and runs after an edit that changes no result.
rerun-triggers: [mtime]
rerun-incomplete: true

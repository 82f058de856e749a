include: "workflow/Snakefile"


workflow.default_target = "all"  # An included file cannot set it.

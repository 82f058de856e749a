"""From settings to folders and jobs. The workflow imports this, so nothing here imports torch."""

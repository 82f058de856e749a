"""Tables and figures, from CSV and JSON files. Nothing here imports torch."""

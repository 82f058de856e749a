"""Tables, figures and the report, from CSV and JSON files. Nothing here imports torch."""

"""Validated settings, and the plan of folders that they imply. Nothing here imports torch."""

"""The one training loop, with its optimizer, checkpoints and logs."""

"""Scoring, sampling and beam search, for every model."""

"""Scoring of finished runs."""

"""Captions photos with an exported model."""

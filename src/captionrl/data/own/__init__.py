"""Users' own captions and images."""

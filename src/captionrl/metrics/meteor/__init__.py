"""METEOR 1.5 (Denkowski and Lavie, 2014) for English, with all four matching stages."""

"""SPICE_approx: SPICE with a small compiled parser in the place of CoreNLP. See docs/spice.md."""

# Only for rebuilding SPICE_approx's parser.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - click # spaCy 3.8 imports it without depending on it.
  - numba>=0.60
  - spacy=3.8
  - spacy-model-en_core_web_sm=3.8.0

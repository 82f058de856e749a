channels:
  - conda-forge
dependencies:
  - python=3.11
  - openjdk=17
  - pip

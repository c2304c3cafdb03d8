# The interpreter and the compiled stack. Python dependencies are declared in pyproject.toml.
name: pycausal-iv
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
  - quarto
  - r-base=4.5
  - rpy2
  - r-bnlearn
  - libopenblas # r-bnlearn links to it without saying so
  - r-grf
  - r-ivreg
  - r-lintr

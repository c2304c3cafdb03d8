# The interpreter and the compiled stack. Python dependencies are declared in pyproject.toml.
name: pycausal-iv
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu

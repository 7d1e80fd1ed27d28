# `args` is what follows `kerndiff fuzz`, and `files` says which changes call for it.
- id: kerndiff
  name: kerndiff
  description: Fuzz a kernel for a few seconds, with a kerndiff that pre-commit builds
  entry: kerndiff fuzz --time 3 --fail-fast
  language: python
  pass_filenames: false

- id: kerndiff-installed
  name: kerndiff
  description: The same with the kerndiff on the PATH, and so with your own PyTorch
  entry: kerndiff fuzz --time 3 --fail-fast
  language: system
  pass_filenames: false

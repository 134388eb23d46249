# Neither hook runs a gate: pre-commit has its own environment, without the project's tools.
- id: b2m-check-immutability
  name: b2m check-immutability
  description: Refuse edits to what is frozen.
  entry: b2m check-immutability
  language: python
  pass_filenames: false
  always_run: true

- id: b2m-structure
  name: b2m verify --structural
  description: Refuse malformed records, unknown imports and cycles.
  entry: b2m verify --structural
  language: python
  pass_filenames: false
  always_run: true

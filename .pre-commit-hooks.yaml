# Both hooks check the whole repository, since what a file means can depend on others: values, patches, ConfigMaps.
# To check less, name folders in `args`.
- id: runner-gate
  name: runner-gate check
  description: Finds CI runner templates that can never run. Builds runner-gate on first use, with Rust 1.95 or later.
  language: rust
  entry: runner-gate check
  args: [.]
  pass_filenames: false
  types_or: [yaml, json]
- id: runner-gate-system
  name: runner-gate check
  description: The same, with the runner-gate that is on PATH.
  language: system
  entry: runner-gate check
  args: [.]
  pass_filenames: false
  types_or: [yaml, json]

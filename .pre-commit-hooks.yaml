# Hooks for https://pre-commit.com: see docs/pull-requests.md. They always run, since pre-commit does not count a deleted file.
- id: schemacar-compat
  name: schemacar compat
  description: Checks each schema that has changed on this branch, itself or through an import.
  entry: schemacar compat
  args: [., --against, "git:origin/main..."]
  language: golang
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]

- id: schemacar-build-check
  name: schemacar bundle build --check
  description: Checks that the bundle of schemacar.yaml would build.
  entry: schemacar bundle build --check
  args: [.]
  language: golang
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]

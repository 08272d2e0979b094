# Checks the schemas of each pull request. Copy this file to .github/workflows/, and set the two variables.
name: Schemas

on:
  pull_request:

permissions:
  contents: read

env:
  SCHEMAS: .      # the folder of the schemas, and of schemacar.yaml if you have one
  VERSION: latest # of schemacar; name a tag or a commit, so that a verdict changes only when you upgrade

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      # This checks out the pull request as merged, so the first parent is the branch that it goes into.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - name: Install schemacar
        id: install
        run: go install "github.com/schemacar/schemacar/cmd/schemacar@$VERSION"
      - name: Compare with the base branch
        run: schemacar compat "$SCHEMAS" --against 'git:HEAD^1' --github
      - name: Check that the release would build
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          if [ -f "$SCHEMAS/schemacar.yaml" ]; then
            schemacar bundle build "$SCHEMAS" --check --github
          fi

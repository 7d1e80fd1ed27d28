# Copy this to .github/workflows/kerndiff.yml, and set KERNDIFF_REPOSITORY among the repository's
# variables to the git URL of kerndiff. Pull requests get a minute, and each night an hour.
name: kerndiff

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  TARGET: mine.c
  BASELINE: kerndiff-baseline.txt
  KERNDIFF_REPOSITORY: ${{ vars.KERNDIFF_REPOSITORY }}
  FUZZ_SECONDS: ${{ github.event_name == 'pull_request' && 60 || 3600 }}

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4

      - name: Install kerndiff
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq clang libclang-rt-dev zlib1g-dev
          python3 -m venv "$RUNNER_TEMP/kerndiff"
          "$RUNNER_TEMP/kerndiff/bin/pip" install "git+$KERNDIFF_REPOSITORY"
          echo "$RUNNER_TEMP/kerndiff/bin" >> "$GITHUB_PATH"

      - uses: actions/cache/restore@v4
        with:
          path: kerndiff-corpus
          key: kerndiff-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kerndiff-corpus-

      - name: Fuzz
        run: |
          touch "$BASELINE"
          kerndiff fuzz "$TARGET" --time "$FUZZ_SECONDS" --jobs "$(nproc)" \
            --corpus kerndiff-corpus --baseline "$BASELINE" \
            --markdown "$GITHUB_STEP_SUMMARY" --html kerndiff.html --junit kerndiff.xml

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: kerndiff-corpus
          key: kerndiff-corpus-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: kerndiff
          path: |
            kerndiff.html
            kerndiff.xml
            kerndiff-corpus/findings

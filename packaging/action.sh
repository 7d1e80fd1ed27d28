#!/bin/sh
# The steps of action.yml.
# Usage: action.sh install | fuzz
set -eu

# The job's own Python, with its PyTorch, stays the one that runs a .py target.
install() {
  ! command -v kerndiff >/dev/null || return 0
  sh "$GITHUB_ACTION_PATH/tools/install-missing.sh" build
  make -s -C "$GITHUB_ACTION_PATH" -j"$(nproc)" install-for-wheel CFLAGS=-O2 \
    BUILD="$RUNNER_TEMP/kerndiff-build" PREFIX="$RUNNER_TEMP/kerndiff"
  echo "$RUNNER_TEMP/kerndiff/bin" >>"$GITHUB_PATH"
}

# The arguments are split into words, and never reach a shell. They come last, and so win.
fuzz() {
  mkdir -p "$FUZZ_FOLDER"
  code=0
  python3 -c 'import os, shlex, sys
os.execvp("kerndiff", sys.argv[1:] + shlex.split(os.environ["FUZZ_ARGUMENTS"]))' \
    kerndiff fuzz --time "$FUZZ_SECONDS" --jobs "$(nproc)" --corpus "$FUZZ_FOLDER/corpus" \
    --markdown "$FUZZ_FOLDER/report.md" --html "$FUZZ_FOLDER/report.html" \
    --junit "$FUZZ_FOLDER/report.xml" || code=$?
  [ ! -f "$FUZZ_FOLDER/report.md" ] || cat "$FUZZ_FOLDER/report.md" >>"$GITHUB_STEP_SUMMARY"
  return "$code"
}

case $1 in
install | fuzz) "$1" ;;
*) echo "usage: $0 install | fuzz" >&2 && exit 2 ;;
esac

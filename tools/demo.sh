#!/bin/sh
# `make demo`: kerndiff's main job, from end to end. Fails unless every step ends as it should.
# Usage: demo.sh BUILD_FOLDER
set -eu

kerndiff=$1/kerndiff
corpus=$1/demo-corpus
rm -rf "$corpus"

# step EXIT_CODE TITLE ARGUMENT...
step() {
  expected=$1
  printf '\n== %s\n' "$2"
  shift 2
  echo "\$ $kerndiff $*"
  code=0
  "$kerndiff" "$@" || code=$?
  if [ "$code" != "$expected" ]; then
    echo "demo: that should have exited with $expected, not $code" >&2
    exit 1
  fi
}

step 0 "A correct kernel passes" fuzz cpu --time 3 --corpus "$corpus"
step 1 "A faulty one does not: the failing case is shrunk and stored" \
  fuzz examples/maxpool_faulty.c --time 3 --corpus "$corpus"
step 1 "The stored case fails again" replay examples/maxpool_faulty.c "$corpus"
step 0 "The corrected kernel passes it" replay examples/maxpool_fixed.c "$corpus"
printf '\nTo check a kernel of your own, start from examples/maxpool_fixed.c and docs/targets.md.\n'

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
  printf '$ %s' "$kerndiff"
  for word; do
    case $word in *' '*) printf " '%s'" "$word" ;; *) printf ' %s' "$word" ;; esac
  done
  echo
  code=0
  "$kerndiff" "$@" || code=$?
  if [ "$code" != "$expected" ]; then
    echo "demo: that should have exited with $expected, not $code" >&2
    exit 1
  fi
}

kernels=examples/softmax.c
right='softmax(y, x, rows, cols)'
tiled='softmax_tiled(y, x, rows, cols)'
step 0 "A correct kernel passes" fuzz $kernels --op softmax --call "$right" --time 3 --corpus "$corpus"
step 1 "A faulty one does not: the failing case is shrunk and stored" \
  fuzz $kernels --op softmax --call "$tiled" --time 3 --corpus "$corpus"
step 1 "The stored case fails again" replay $kernels --op softmax --call "$tiled" "$corpus"
step 0 "The correct kernel passes it" replay $kernels --op softmax --call "$right" "$corpus"
printf '\nTo check a kernel of your own, see README.md.\n'

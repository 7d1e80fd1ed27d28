#!/bin/bash -eu
# kerndiff itself is built without the engine's flags; they are for the target alone.
if ! command -v kerndiff >/dev/null; then
  env -u CFLAGS -u CXXFLAGS make -C "$SRC/kerndiff" -j"$(nproc)" LIBFUZZER= build/kerndiff
  PATH=$SRC/kerndiff/build:$PATH
fi

kerndiff harness mine.c -o "$OUT/mine_fuzzer"
# An input is a case as text, and this lets it list some thousands of values.
printf '[libfuzzer]\nmax_len = 32768\n' >"$OUT/mine_fuzzer.options"

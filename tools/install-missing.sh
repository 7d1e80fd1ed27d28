#!/bin/sh
# Installs, on Debian or Ubuntu, whatever a goal needs and this machine lacks, saying so first.
# Usage: install-missing.sh GROUP...    where a group is build, test or lint.
set -eu

missing=
# need PACKAGE COMMAND...: the package is wanted unless the command succeeds.
need() {
  package=$1
  shift
  "$@" >/dev/null 2>&1 || missing="$missing $package"
}
has_header() { clang -include "$1" -E -x c /dev/null; }
has_library() { /sbin/ldconfig -p | grep -qF "$1"; }
has_libfuzzer() {
  find "$(clang -print-resource-dir)/lib/" -name 'libclang_rt.fuzzer_no_main*' | grep -q .
}

for group; do
  case $group in
  build)
    need clang command -v clang
    need g++ command -v g++
    need libclang-rt-dev has_libfuzzer
    need zlib1g-dev has_header zlib.h
    ;;
  test)
    need libomp-dev has_header omp.h
    need pkg-config command -v pkg-config
    need libcmocka-dev has_header cmocka.h
    need libmpfr-dev has_header mpfr.h
    need libdnnl-dev has_header oneapi/dnnl/dnnl_version.h
    need libxnnpack-dev has_header xnnpack.h
    need libpthreadpool-dev has_header pthreadpool.h
    need libcpuinfo-dev has_header cpuinfo.h
    need libopenblas0-serial has_library libopenblas.so.0
    need libblis4-serial has_library libblis.so.4
    need libonnx-testdata test -d /usr/share/libonnx-testdata
    need python3-venv python3 -c 'import ensurepip'
    ;;
  lint)
    need clang-format command -v clang-format
    need clang-tidy command -v clang-tidy
    need python3-venv python3 -c 'import ensurepip'
    ;;
  *)
    echo "$0: '$group' is not a group: build, test or lint" >&2
    exit 2
    ;;
  esac
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "There is no apt-get here. If what follows fails, install the equivalents of:$missing" >&2
  exit 0
fi
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Missing here, and about to be installed with ${as_root:+sudo }apt-get:$missing"
$as_root apt-get update -qq

# Releases differ: older ones keep libFuzzer inside clang's own package, or lack an optional library.
available=
for package in $missing; do
  if apt-cache show "$package" 2>/dev/null | grep -q '^Package:'; then
    available="$available $package"
  else
    echo "This release has no package $package; going on without it."
  fi
done
# shellcheck disable=SC2086 # one word for each package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $available

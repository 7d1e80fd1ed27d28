#!/bin/sh
# The steps of `make gpu-check`, after the build. Usage: check.sh BUILD
# Every step runs, under a time limit. Reports and findings go to BUILD/gpu-check/.
set -u

build=$1
out=$build/gpu-check
kerndiff=$build/kerndiff
workload=corpus/cases/networks.case
summary=
result=0

# step SECONDS NAME COMMAND...: a step that exits with $tolerated is noted and fails nothing.
tolerated=0
step() {
  seconds=$1 name=$2
  shift 2
  echo "==== $name"
  timeout --kill-after=5 "$seconds" "$@"
  code=$?
  case $code in
  0) outcome=passed ;;
  "$tolerated") outcome="has findings" ;;
  124 | 137) outcome="FAILED: not done in $seconds s" result=1 ;;
  *) outcome="FAILED: exit code $code" result=1 ;;
  esac
  summary="$summary$name: $outcome
"
}

check() {
  step 40 "conform $1" "$kerndiff" conform "$1" --corpus "$out/corpus" --json "$out/conform-$1.json"
  step 30 "fuzz $1" "$kerndiff" fuzz "$1" --time 15 --corpus "$out/corpus" --json "$out/fuzz-$1.json"
}

"$kerndiff" probe cuda || exit
mkdir -p "$out"

check cuda
check cuda:nan=ignore
step 40 "conform cuda on the layers" "$kerndiff" conform cuda --workload "$workload" \
  --divide-channels 4 --corpus "$out/corpus"

# What the emulator is tested against must hold on a device.
echo "maxpool size=1 kernel=1" >"$out/one.case"
for scenario in $(sed -n 's/^SCENARIO(\([a-z_]*\)).*/\1/p' tests/cuda/valid.cu); do
  step 20 "scenario $scenario" "$kerndiff" replay "tests/cuda/valid.cu:$scenario" "$out/one.case"
done

if command -v compute-sanitizer >/dev/null; then
  step 60 "compute-sanitizer" compute-sanitizer --target-processes all --error-exitcode 1 \
    "$kerndiff" conform cuda --size small --timeout 30 --corpus "$out/corpus"
else
  summary="${summary}compute-sanitizer: NOT RUN, as it is not on the PATH
"
fi

if [ -e "$build/targets/cudnn.so" ]; then
  step 40 "benchmark" "$build/gpu/bench" "$workload" "$build/targets/cuda.so" \
    "$build/targets/cudnn.so" "$build/gpu/copy.so"
  tolerated=1 # a fault of cuDNN's is a result, not a failure of this check
  check cudnn
else
  summary="${summary}cudnn and the benchmark: NOT RUN, as cuDNN 9 was not found
"
fi

printf '\n%s' "$summary"
exit $result

#!/bin/sh
# The steps of `make gpu-check`, after the build. Usage: check.sh BUILD
# Every step runs, under a time limit. Reports and findings go to BUILD/gpu-check/.
# It needs gcc, nvcc and zlib, and no clang or network. A finding in our kernels fails it, as does a
# device that disagrees with the emulator's test programs, or an error from compute-sanitizer.
# Findings in cuDNN are only listed, and speed never fails it. The goals for pooling on an H100, as
# ratios in `bench`, are cudnn at 1x on every layer and 1.3x in the mean, and the copy at 0.85x on
# layers over 100 MB.
set -u

build=$1
out=$build/gpu-check
kerndiff=$build/kerndiff
workloads="corpus/cases/networks.case tools/gpu/layers.case"
summary=
result=0

# step SECONDS NAME COMMAND...: a step that exits with $tolerated is noted and fails nothing.
tolerated=0
step() {
  seconds=$1 name=$2
  shift 2
  echo "==== $name"
  touch "$out/started"
  timeout --kill-after=5 "$seconds" "$@"
  code=$?
  case $code in
  0) outcome=passed ;;
  "$tolerated") outcome="has findings" ;;
  124 | 137)
    if [ "$tolerated" != 0 ] && [ -n "$(find "$out/corpus/findings" -type f -newer "$out/started")" ]; then
      outcome="has findings, and was not done in $seconds s"
    else
      outcome="FAILED: not done in $seconds s" result=1
    fi
    ;;
  *) outcome="FAILED: exit code $code" result=1 ;;
  esac
  summary="$summary$name: $outcome
"
}

check() {
  # To shrink and explain one finding can take three minutes, with a new context for each trial.
  step 300 "conform $1" "$kerndiff" conform "$1" --corpus "$out/corpus" --json "$out/conform-$1.json"
  step 90 "fuzz $1" "$kerndiff" fuzz "$1" --time 15 --corpus "$out/corpus" --json "$out/fuzz-$1.json"
}

"$kerndiff" probe cuda || exit
mkdir -p "$out"

check cuda
check cuda:nan=ignore
for workload in $workloads; do
  step 40 "conform cuda on $workload" "$kerndiff" conform cuda --workload "$workload" \
    --divide-channels 4 --corpus "$out/corpus"
done

while IFS='	' read -r file op call <&3; do
  step 90 "fuzz the example of $op" "$kerndiff" fuzz "examples/cuda/$file" --op "$op" --call "$call" \
    --corpus "$out/corpus"
done 3<tools/gpu/formulas.tsv

# What the emulator is tested against must hold on a device.
echo "maxpool size=1 kernel=1" >"$out/one.case"
for file in tests/cuda/valid*.cu; do
  for scenario in $(sed -n 's/^SCENARIO(\([a-z_]*\)).*/\1/p' "$file"); do
    step 60 "scenario $scenario" "$kerndiff" replay "$file:$scenario" "$out/one.case" --cflags -lcublas
  done
done

if command -v compute-sanitizer >/dev/null; then
  for tool in memcheck racecheck initcheck; do
    step 120 "compute-sanitizer's $tool" env KERNDIFF_EXACT_ALLOCATIONS=1 compute-sanitizer \
      --tool $tool --target-processes all --error-exitcode 1 \
      "$kerndiff" conform cuda --size small --timeout 30 --corpus "$out/corpus"
  done
else
  summary="${summary}compute-sanitizer: NOT RUN, as it is not on the PATH
"
fi

tolerated=1 # a library's fault is a result, not a failure of this check
if [ -e "$build/targets/cublas.so" ]; then
  check cublas
else
  summary="${summary}cublas: NOT RUN, as cuBLAS was not found
"
fi
if [ -e "$build/targets/cudnn.so" ]; then
  check cudnn
  for workload in $workloads; do
    step 60 "bench on $workload" "$kerndiff" bench cuda cudnn cuda:measure=copy --workload "$workload" \
      --corpus "$out/corpus" --json "$out/bench-$(basename "$workload" .case).json"
  done
else
  summary="${summary}cudnn and the benchmark: NOT RUN, as cuDNN 9 was not found
"
fi

printf '\n%s' "$summary"
exit $result

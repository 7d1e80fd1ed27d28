#!/bin/sh
# Fuzzes one target on a Slurm cluster: an array job of shards, and then a job that merges their
# findings into CORPUS and replays that, into CORPUS/report.html and report.json.
#
# Usage: slurm.sh SHARDS SECONDS CORPUS TARGET [FLAG...]
#
# It prints the id of the last job, whose exit code is the verdict. The FLAGs must suit both `fuzz`
# and `replay`. Every node must see this folder and kerndiff. sbatch reads SBATCH_PARTITION and the
# like from the environment, and CPUS is the number of processors for each shard.
set -eu

# Each shard keeps a corpus of its own, so that the next campaign resumes from its coverage.
shard() {
  folder=$corpus/shards/$SLURM_ARRAY_TASK_ID
  kerndiff fuzz "$@" --time "$seconds" --jobs "${SLURM_CPUS_PER_TASK:-1}" --corpus "$folder" ||
    [ $? = 1 ]
  touch "$corpus/logs/$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID.done"
}

# What a shard stored counts even if it was killed, but the campaign is then no pass.
merge() {
  array=$1
  shift
  code=0
  kerndiff corpus merge "$corpus" "$corpus"/shards/*/ || exit 3
  if [ -n "$(kerndiff corpus list "$corpus")" ]; then
    kerndiff replay "$@" "$corpus" --html "$corpus/report.html" --json "$corpus/report.json" ||
      code=$?
  fi
  finished=$(find "$corpus/logs" -name "$array-*.done" | wc -l)
  echo "$finished of $shards shards finished"
  [ "$code" != 0 ] || [ "$finished" = "$shards" ] || code=77
  exit "$code"
}

submit() {
  mkdir -p "$corpus/logs" "$corpus/shards/1"
  rm -f "$corpus/report.html" "$corpus/report.json"
  array=$(sbatch --parsable --job-name kerndiff --array "1-$shards" --cpus-per-task "${CPUS:-1}" \
    --time $((seconds / 60 + 15)) --output "$corpus/logs/%A-%a.log" \
    "$0" --shard "$shards" "$seconds" "$corpus" "$@")
  array=${array%%;*}
  sbatch --parsable --job-name kerndiff-merge --dependency "afterany:$array" --time 60 \
    --output "$corpus/logs/merge-%j.log" "$0" --merge "$shards" "$seconds" "$corpus" "$array" "$@"
}

step=submit
case ${1:-} in --shard | --merge) step=${1#--} && shift ;; esac
if ! { [ $# -ge 4 ] && [ "$1" -ge 1 ] && [ "$2" -ge 1 ]; } 2>/dev/null; then
  echo "usage: $0 SHARDS SECONDS CORPUS TARGET [FLAG...]    with counts of at least 1" >&2
  exit 2
fi
shards=$1 seconds=$2 corpus=$3
shift 3
case $step in
shard) shard "$@" ;;
merge) merge "$@" ;;
*) submit "$@" ;;
esac

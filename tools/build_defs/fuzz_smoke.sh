#!/usr/bin/env bash
# Usage: fuzz_smoke.sh FUZZER [--keep=FOLDER] [-FLAG...] [SEED...]
# Runs a fuzzer from a copy of its seeds: briefly, unless the flags say otherwise. FOLDER takes the
# corpus and the findings.
set -euo pipefail

fuzzer=$1
shift
folder=$TEST_UNDECLARED_OUTPUTS_DIR
corpus=$TEST_TMPDIR/corpus
seeds=$TEST_TMPDIR/seeds
mkdir -p "$seeds"
flags=()
for argument in "$@"; do
  case $argument in
    --keep=*) folder=${argument#*=} corpus=$folder/corpus ;;
    -*) flags+=("$argument") ;;
    *.tar) tar -xf "$argument" -C "$seeds" ;;
    *) cp -rL --backup=numbered "$argument" "$seeds" ;;
  esac
done
mkdir -p "$corpus"
exec "$fuzzer" -seed=1 -runs=20000 -max_total_time=10 -timeout=20 \
  "-artifact_prefix=$folder/" "${flags[@]}" "$corpus" "$seeds"

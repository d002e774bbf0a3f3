#!/usr/bin/env bash
# Usage: fuzz_smoke.sh FUZZER [-FLAG...] [SEED...]
# Runs a fuzzer briefly, from a copy of its seeds.
set -euo pipefail

fuzzer=$1
shift
corpus=$TEST_TMPDIR/corpus
mkdir -p "$corpus"
flags=()
for argument in "$@"; do
  case $argument in
    -*) flags+=("$argument") ;;
    *.tar) tar -xf "$argument" -C "$corpus" ;;
    *) cp -rL --backup=numbered "$argument" "$corpus" ;;
  esac
done
exec "$fuzzer" -seed=1 -runs=20000 -max_total_time=10 -timeout=20 \
  "-artifact_prefix=$TEST_UNDECLARED_OUTPUTS_DIR/" "${flags[@]}" "$corpus"

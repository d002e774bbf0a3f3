#!/bin/sh
# Usage: page.sh update|page_test FRESH_PAGE
set -eu

if [ "$1" = update ]; then
  install -m 644 "$0.runfiles/ortolan/$2" "$BUILD_WORKSPACE_DIRECTORY/docs/operators.md"
elif ! diff docs/operators.md "$2"; then
  echo "docs/operators.md is out of date: run tools/bazel run //tools/operator_list:update"
  exit 1
fi

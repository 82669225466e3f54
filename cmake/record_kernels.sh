#!/usr/bin/env bash
# Runs an nvcc command, and keeps what ptxas says of each kernel in OBJECT.ptxas, for kernel_table.py.
set -u

previous=
for argument; do
  [[ $previous != -o ]] || record=$argument.ptxas
  previous=$argument
done

"$@" -Xptxas=--verbose 2>"$record"
status=$?
grep -Ev '^ptxas info|^ +[0-9]+ bytes stack frame' "$record" >&2
exit "$status"

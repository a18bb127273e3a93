#!/bin/bash
# Small cores that hold a module, generated code and a stack.
set -euo pipefail
trap 'rm -f make-seeds' EXIT
cc -D_GNU_SOURCE -I"$SRCDIR/tests" "$SRCDIR/tests/remote/core_seed.c" -o make-seeds
./make-seeds

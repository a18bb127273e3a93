#!/bin/bash
# Pieces of a real program.
set -eu
for block in 200 260 320 380 440 500 560 620; do
    dd if="$BASH" of="bash-$block" bs=1024 skip=$block count=1 status=none
done

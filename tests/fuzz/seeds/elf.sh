#!/bin/bash
# Small libraries whose file offsets are their addresses, so that they also serve as loaded images.
set -eu
link() {
    gcc -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 sample.o -o "$@"
}
gcc -Os -fPIC -c "$SRCDIR/tests/image/sample.c"
link indexed -Wl,--build-id
link unindexed -Wl,--no-eh-frame-hdr,--hash-style=sysv,-z,ibtplt
objcopy --strip-all --add-gnu-debuglink=indexed indexed stripped
gcc -Os -fPIC -g1 -fno-asynchronous-unwind-tables -c "$SRCDIR/tests/image/sample.c"
link debug-frame
objcopy --compress-debug-sections debug-frame compressed
rm sample.o

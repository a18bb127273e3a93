#!/bin/bash
# The scenes of mixing.cc, on both libraries.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

compile_cxx -fnon-call-exceptions "$here/mixing.cc" -o mixing -ldl
compile_cxx -c -fPIC "$here/plugin.cc"
compile_cxx -shared plugin.o -o shared.so
compile_cxx -shared plugin.o -o libgcc.so -static-libgcc
compile_cxx -shared plugin.o -o libstdc++.so -static-libstdc++
compile_cxx -shared plugin.o -o both.so -static-libgcc -static-libstdc++

for library in "$OURS" "$DROP_IN_DIR/libunwind.so.8"; do
    name=${library##*/}
    LD_DEBUG=bindings LD_PRELOAD=$library ./mixing passing 2>bound || true
    check "$name takes the throws" binds_to "$name" bound
    for scene in passing exiting cancelled once rethrown signalled restored segmented coroutine; do
        check "$name: $scene" env LD_PRELOAD="$library" ./mixing $scene
    done
    for scene in passing receiving exiting cancelled interrupted; do
        for plugin in ./shared.so './shared.so deep' ./libgcc.so ./libstdc++.so ./both.so; do
            # shellcheck disable=SC2086
            check "$name: $scene $plugin" env LD_PRELOAD="$library" ./mixing $scene $plugin
        done
    done
done
finish

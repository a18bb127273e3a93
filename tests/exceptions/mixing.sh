#!/bin/bash
# The scenes of mixing.cc, on both libraries.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

compile_cxx -c -fnon-call-exceptions "$here/mixing.cc"
compile_cxx mixing.o -o mixing -ldl
compile_cxx -c -fPIC "$here/plugin.cc"
compile_cxx -shared plugin.o -o shared.so
compile_cxx -shared plugin.o -o libgcc.so -static-libgcc
compile_cxx -shared plugin.o -o libstdc++.so -static-libstdc++
compile_cxx -shared plugin.o -o both.so -static-libgcc -static-libstdc++

scenes=(passing exiting cancelled once rethrown signalled restored segmented coroutine)
for library in "$OURS" "$DROP_IN_DIR/libunwind.so.8"; do
    name=${library##*/}
    LD_DEBUG=bindings LD_PRELOAD=$library ./mixing passing 2>bound || true
    check "$name takes the throws" binds_to "$name" bound
    for scene in "${scenes[@]}"; do
        check "$name: $scene" env LD_PRELOAD="$library" ./mixing "$scene"
    done
    for scene in passing receiving exiting cancelled interrupted; do
        for plugin in ./shared.so './shared.so deep' ./libgcc.so ./libstdc++.so ./both.so; do
            # shellcheck disable=SC2086
            check "$name: $scene $plugin" env LD_PRELOAD="$library" ./mixing $scene $plugin
        done
    done
done

# The first release's drop-in had none of the calls, so its programs ask for libgcc's versions.
compile -shared -xc /dev/null -Wl,-soname,libunwind.so.8 -o released.so
compile_cxx mixing.o -Wl,--no-as-needed released.so -ldl -o older
LD_DEBUG=bindings LD_LIBRARY_PATH=$DROP_IN_DIR ./older passing 2>bound || true
check "the drop-in takes an older program's throws" binds_to libunwind.so.8 bound
for scene in "${scenes[@]}"; do
    check "an older program: $scene" env LD_LIBRARY_PATH="$DROP_IN_DIR" ./older "$scene"
done
finish

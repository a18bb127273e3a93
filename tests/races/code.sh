#!/bin/bash
# Code that is patched, registered again, evicted or unloaded, at every instruction of a trace.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/races

{ echo '.cfi_sections .debug_frame' && cat "$SRCDIR/tests/harm/plugin.S"; } >debug.S
compile -shared -DFRAME=264 debug.S -Wl,--build-id=none -o debug.so
compile -shared -g -DFRAME=264 debug.S -o linked.so
# shellcheck source=tests/races/plugins.sh
. "$SRCDIR/tests/races/plugins.sh"
mkdir other && cp debug.so other
for scene in patch jit modules prepare unload; do
    compile_both -Wl,-z,now "$here/$scene.c" -Wl,--no-as-needed ./linked.so -ldl -o $scene
    check "$scene" ./$scene
done

is_built static || skip "static libraries are not built"
compile -Wl,-z,now -I"$SRCDIR/src" "$here/eviction.c" "$NATIVE_DIR/libunspool.a" \
    "$DROP_IN_DIR/libunwind.a" -pthread -ldl -o eviction
check "the modules of other spaces" ./eviction
finish

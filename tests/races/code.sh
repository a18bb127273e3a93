#!/bin/bash
# Code that is patched, registered again or evicted, at every instruction of a trace through it.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/races

{ echo '.cfi_sections .debug_frame' && cat "$SRCDIR/tests/harm/plugin.S"; } >debug.S
compile -shared -DFRAME=264 debug.S -Wl,--build-id=none -o debug.so
mkdir other && cp debug.so other
compile -shared -DFRAME=264 "$SRCDIR/tests/harm/plugin.S" -o plugin.so
compile -shared -DFRAME=520 "$SRCDIR/tests/harm/plugin.S" -o other.so
for scene in patch jit modules prepare; do
    compile_both -Wl,-z,now "$here/$scene.c" -ldl -o $scene
    check "$scene" ./$scene
done

is_built static || skip "static libraries are not built"
compile -Wl,-z,now -I"$SRCDIR/src" "$here/eviction.c" "$NATIVE_DIR/libunspool.a" -pthread -ldl -o eviction
check "the modules of other spaces" ./eviction
finish

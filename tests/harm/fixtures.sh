# shellcheck shell=bash
# Sourced by the scripts of this folder.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/harm

# plugins NAME FRAME-BYTES: NAME.so has a build-id, NAME-bare.so has none, and NAME-no-index.so has
# no .eh_frame_hdr either.
plugins() {
    compile -c -DFRAME="$2" "$here/plugin.S" -o plugin.o
    compile -shared plugin.o -Wl,--build-id=sha1 -o "$1.so"
    compile -shared plugin.o -Wl,--build-id=none -o "$1-bare.so"
    compile -shared plugin.o -Wl,--build-id=none,--no-eh-frame-hdr -o "$1-no-index.so"
}

# fixture SOURCE [FLAG...]. Bound at load, so that the lazy binder is not charged to a trace.
fixture() {
    compile_both -Wl,-z,now "$here/$1" "${@:2}" -ldl -lrt -o "${1%.*}"
}

plugins plugin 264

# shellcheck shell=bash
# shellcheck source=tests/support/script.sh
. "$(dirname "${BASH_SOURCE[0]}")/../support/script.sh"
need_tool gcc g++
is_built shared || skip "shared libraries were not built"
here=$SRCDIR/tests/exceptions
OURS=$NATIVE_DIR/libunspool-exceptions.so.0
export here OURS

compile_cxx() {
    FIXTURE_CC=${FIXTURE_CC:-g++} compile -pthread "$@"
}

# binds_to NAME BINDINGS: by that output of LD_DEBUG=bindings, throws go to the library of that name.
binds_to() {
    grep -Eq " to [^ ]*/$1[^ /]* .* ._Unwind_RaiseException'" "$2"
}

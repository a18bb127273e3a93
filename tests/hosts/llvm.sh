#!/bin/bash
# The program's unwinder is LLVM's, whose __register_frame has no version and takes one FDE.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
need_tool g++
llvm=$(gcc -print-file-name=libunwind.so.1)
[[ -e $llvm ]] || skip "LLVM's libunwind is not installed (libunwind-14)"

FIXTURE_CC=g++ compile -shared -fPIC "$SRCDIR/tests/hosts/thrower.cc" \
    "$llvm" -o thrower.so
compile -xc - -xnone -Wl,--no-as-needed "$llvm" ./thrower.so -o linked \
    <<<'int run(void); int main(void) { return run(); }'
compile -xc - -ldl -o loading <<'END'
#include <dlfcn.h>
int main(void)
{
    void *plugin = dlopen("./thrower.so", RTLD_NOW);
    return ((int (*)(void))dlsym(plugin, "run"))() || dlclose(plugin);
}
END

native=$NATIVE_DIR/libunspool.so drop_in=$DROP_IN_DIR/libunwind.so.8
for program in linked loading; do
    for preload in "$drop_in" "$native $drop_in" "$drop_in $native"; do
        check_equal "$program, with ${preload//$BUILDDIR\//}" "caught, traced 1, taken back" \
            "$(LD_PRELOAD=$preload ./$program)"
    done
done
# Our second library comes after LLVM's, and must not lead the first one on to libgcc.
check_equal "between two of our libraries" "caught, traced 1, taken back" \
    "$(LD_PRELOAD="$drop_in $llvm $native" ./linked)"
finish

#!/bin/bash
# Generated code, by each way of announcing it: see traces.c and linkage.c.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/jit
need_tool gcc

compile_both "$here/traces.c" -Wl,-z,now -o traces
while read -r way cases; do
    for case in $cases; do
        check "$way: $case" ./traces "$way" "$case"
    done
done <<END
remote-table reuse quiet small-stack storm many
ip-offset reuse
table reuse
libgcc reuse quiet forwarded storm
libgcc-info reuse forwarded
unannounced small-stack
END
check "unannounced: quiet" ./traces unannounced quiet

seen='libgcc 1, unspool 1' unseen='libgcc 1, unspool 0'
compile -c "$here/linkage.c"
for linker in bfd lld mold; do
    if have ld.$linker; then
        compile_native linkage.o -fuse-ld=$linker -o shared
        check_equal "linked by $linker" "$seen" "$(./shared)"
    else
        skip_check "linked by $linker" "ld.$linker is not installed"
    fi
done

compile -shared -fPIC -DTRACE=backtrace -Dmain=run "$here/linkage.c" -o plugin.so
cat >host.c <<'END'
#include <dlfcn.h>
int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))(); }
END
compile host.c -ldl -o host
check_equal "preloaded, with libgcc in a plugin's scope" "$seen" \
    "$(LD_PRELOAD=$DROP_IN_DIR/libunwind.so.8 ./host)"

# The page that held libgcc's call is kept from it, should it be loaded a second time.
cat >reloader.c <<'END'
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_GLOBAL);
        uintptr_t call = (uintptr_t)dlsym(plugin, "__register_frame");
        if (((int (*)(void))dlsym(plugin, "run"))() || dlclose(plugin))
            return 1;
        mmap((void *)(call & -getpagesize()), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return 0;
}
END
compile reloader.c -ldl -o reloader
check_equal "libgcc comes and goes with a plugin, in the global scope" "$seen"$'\n'"$seen" \
    "$(LD_PRELOAD=$DROP_IN_DIR/libunwind.so.8 ./reloader)"

# Where we cannot stand in front of libgcc, it must work as if we were not there.
compile_native -Wl,--no-as-needed -lgcc_s linkage.o -o late
check_equal "linked after libgcc" "$unseen" "$(./late)"
if is_built static; then
    compile -static linkage.o "$NATIVE_DIR/libunspool.a" -pthread -ldl -o static
    check_equal "linked statically" "$unseen" "$(./static)"
else
    skip_check "linked statically" "the static library was not built"
fi
finish

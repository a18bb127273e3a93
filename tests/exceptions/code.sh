#!/bin/bash
# The scenes of code.cc, on both libraries.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

for variant in 1 2; do
    compile -c -DVARIANT=$variant "$here/through.S" -o image$variant.o
    compile -c -DVARIANT=$variant -DPLUGIN "$here/through.S" -o plugin.o
    for id in sha1 none 0x1234567812345678; do
        compile -shared plugin.o -Wl,--build-id=$id -o "$id-$variant.so"
    done
done
for tables in NO_CFI DEBUG_FRAME; do
    compile -shared -DVARIANT=1 -DPLUGIN -D$tables "$here/through.S" -o $tables.so
done
echo 'void __gxx_personality_v0(void) { __builtin_trap(); }' >runtime.c
compile -shared -fPIC -DVARIANT=1 -DPLUGIN "$here/through.S" runtime.c -Wl,-Bsymbolic,--hash-style=gnu \
    -o own-runtime.so
compile_cxx -c -fPIC "$here/code.cc"
objects=(code.o image{1,2}.o -ldl)
compile_cxx "${objects[@]}" -o code
compile_cxx "${objects[@]}" -shared -o code.so
compile -xc - -ldl -o host <<'END'
#include <dlfcn.h>
int main(int argc, char **argv)
{
    return ((int (*)(int, char **))dlsym(dlopen("./code.so", RTLD_NOW), "main"))(argc, argv);
}
END

for library in "$OURS" "$DROP_IN_DIR/libunwind.so.8"; do
    on=(env LD_PRELOAD="$library") name=${library##*/}
    for id in sha1 none 0x1234567812345678; do
        check "$name: other code at the address, build-id $id" "${on[@]}" ./code reloaded ./$id-{1,2}.so
    done
    check "$name: threads that load and unload" "${on[@]}" ./code churned ./sha1-{1,2}.so
    for program in code host; do
        check "$name: $program: generated code" "${on[@]}" ./$program generated
        check "$name: $program: code that only libgcc knows" "${on[@]}" ./$program unseen
        check "$name: $program: pthread_exit through such code" "${on[@]}" ./$program exited
    done
    check "$name: generated code with bases" "${on[@]}" ./code based
    check "$name: a plugin's own C++ runtime" "${on[@]}" ./code recognised ./own-runtime.so
    for tables in NO_CFI DEBUG_FRAME; do
        check "$name: no landing beyond $tables" "${on[@]}" ./code refused ./$tables.so
    done
done

llvm=$(gcc -print-file-name=libunwind.so.1)
[[ $llvm == /* ]] || skip "LLVM's libunwind is not installed"
compile_cxx "${objects[@]}" "$llvm" -o with-llvm
check "generated code, registered as LLVM's unwinder wants it" \
    env LD_PRELOAD="$OURS" ./with-llvm generated fde
finish

#!/bin/bash
# Every trace is right after every instruction: see oracle.c.
# shellcheck source=tests/aarch64/common.sh
. "$(dirname "$0")/common.sh"
need_tool gcc
exact=$SRCDIR/tests/exact
frames=(calls tail-calls alloca realigned cold noreturn)
compile -c "$here/oracle.c"

# observe LABEL "WORK..." LINK-ARGUMENT...
observe() {
    local label=$1 works
    read -ra works <<<"$2"
    compile_both "${@:3}" oracle.o -o fixture
    check "$label" observe_fixture "${works[@]}"
}

observe_fixture() {
    timeout "${CHECK_SECONDS:-300}" ./fixture "$@" | tee -a "tallies-$compiler"
}

while read -r compiler line; do
    read -ra flags <<<"$line"
    have "$compiler" || { skip_check "$compiler $line" "it is not installed" && continue; }
    FIXTURE_CC=$compiler compile -c "$exact/compiled.c" "${flags[@]}"
    observe "$compiler $line" "${frames[*]}" compiled.o
    [[ $line != -O2 ]] || check "the same, with prepared tables" env PREPARED=1 ./fixture calls alloca
done <<'END'
gcc -O0
gcc -O2
gcc -O2 -mbranch-protection=standard
gcc -Os -mbranch-protection=pac-ret+leaf+b-key -fstack-protector-all -fomit-frame-pointer
gcc -O2 -march=armv8.3-a -mbranch-protection=pac-ret -fstack-clash-protection
gcc -O0 -fno-asynchronous-unwind-tables -fno-unwind-tables
gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -mbranch-protection=standard
gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer
clang -O0
clang -O2
clang -O2 -mbranch-protection=pac-ret+b-key+bti -fomit-frame-pointer
clang -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables
END

compiler=gcc
compile -c "$exact/compiled.c"
for linker in bfd lld mold; do
    have ld.$linker || { skip_check "$linker's PLT" "it is not installed" && continue; }
    STEPS=4000 observe "$linker's PLT, bound lazily" "plt crt vdso" compiled.o -fuse-ld=$linker -Wl,-z,lazy
done
compile -shared -fPIC -nostartfiles -mbranch-protection=standard -Wl,-z,lazy -D_init=abort -D_fini=abort \
    "$exact/compiled.c" -o guarded.so
observe "a PLT with BTI" plt -Wl,--no-as-needed,--allow-shlib-undefined ./guarded.so

compile -c "$exact/libraries.c"
observe "libc and libm" "strings floats conversions callbacks" libraries.o -lm \
    "$(compile -E -dM "$exact/libraries.c" | grep -q HAS_CRYPTO && echo -lcrypto || echo -lc)"

if has_feature 22; then
    for pointer in no-omit omit; do
        compile -c -march=armv8.2-a+sve -f$pointer-frame-pointer "$here/scalable.c"
        observe "SVE frames, -f$pointer-frame-pointer" scalable scalable.o
    done
else
    skip_check "SVE frames" "the processor has no SVE"
fi

for compiler in gcc clang; do
    [[ ! -e tallies-$compiler ]] || awk -v name=$compiler '/ instructions, / { all += $2; wrong += $8; libgcc += $11 }
        END { print name ":", all, "instructions,", wrong, "wrong" (ENVIRON["LIBGCC"] ? "; libgcc: " libgcc : "") }' tallies-$compiler
done
finish

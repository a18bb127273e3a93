#!/bin/bash
# Every trace is right after every instruction: see oracle.c.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/exact
need_tool gcc

compile -c "$here/oracle.c"
frames=(calls tail-calls alloca realigned cold noreturn)
stubs=(plt crt)

# observe LABEL "WORK..." LINK-ARGUMENT...
observe() {
    local label=$1 works
    read -ra works <<<"$2"
    shift 2
    compile_both oracle.o "$@" -o fixture
    check "$label" observe_fixture "${works[@]}"
}

observe_fixture() {
    timeout "${CHECK_SECONDS:-300}" ./fixture "$@" | tee -a tallies
}

for compiler in gcc clang; do
    if ! have $compiler; then
        skip_check $compiler "it is not installed"
        continue
    fi
    while read -ra flags; do
        FIXTURE_CC=$compiler compile -c "$here/compiled.c" "${flags[@]}"
        observe "$compiler ${flags[*]}" "${frames[*]}" compiled.o
    done <<-END
	-O0
	-O2
	-Os -fno-omit-frame-pointer -fstack-protector-all
	-O0 -fno-asynchronous-unwind-tables
	-O2 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
	-O2 -fno-asynchronous-unwind-tables
	END
done

# Retpolines and return thunks. Each line is a compiler and its flags.
while read -r compiler line; do
    read -ra flags <<<"$line"
    have "$compiler" || continue
    FIXTURE_CC=$compiler compile -c "$here/compiled.c" -fcf-protection=none "${flags[@]}"
    observe "$compiler $line" "calls tail-calls plt" compiled.o
    check "the same, with prepared tables" env PREPARED=1 ./fixture calls
done <<END
gcc -mindirect-branch=thunk -mfunction-return=thunk -fno-plt
gcc -mindirect-branch=thunk -mfunction-return=thunk -fno-asynchronous-unwind-tables
gcc -mindirect-branch=thunk-inline -mfunction-return=thunk-inline
clang -mretpoline
clang -mretpoline -fno-asynchronous-unwind-tables
END

compile -c "$here/compiled.c" -fcf-protection
echo 'int getpid(void); __attribute__((constructor)) void start(void) { getpid(); }' >plugin.c
for linker in bfd lld mold; do
    if ! have ld.$linker; then
        skip_check $linker "it is not installed"
        continue
    fi
    for options in -z,lazy -z,now -z,lazy,-z,ibtplt; do
        # lld warns that the crt files are not marked for IBT.
        [[ $linker$options != lld*ibtplt ]] || options=-z,lazy,-z,force-ibt
        observe "$linker $options" "${stubs[*]}" compiled.o -fuse-ld=$linker -Wl,$options
    done
done
for binding in lazy now; do
    have ld.lld || continue
    observe "lld's retpoline PLT, $binding" plt compiled.o -fuse-ld=lld -Wl,-z,retpolineplt,-z,$binding
done
compile -shared -fPIC plugin.c -o plugin.so
observe "the vDSO and the loader" "vdso loading" compiled.o

observe "unusual, wrong and missing CFI" "" "$here/unusual.S"
check "the same, with prepared tables" env PREPARED=1 ./fixture
check_match "wrong CFI is mended" '^wrong_cfi: .* about the caller at 0,.* [1-9][0-9]* mended' tallies
check_match "what cannot be mended is counted" '^wrong_cfi_for_good: .* the caller at [1-9]' tallies
compile_native "$here/skipping.c" -o skipping
check "skipping over wrong CFI" ./skipping

if echo '#include <openssl/evp.h>' | compile -E - >/dev/null 2>&1; then
    observe "libc, libm and libcrypto" "" "$here/libraries.c" -lm -lcrypto
else
    skip_check libcrypto "libssl-dev is not installed"
    observe "libc and libm" "" "$here/libraries.c" -lm
fi
check_match "printf and strtod" '^conversions: .* about the caller at 0,' tallies

awk '/ instructions, / { n += $2; guessed += $4; wrong += $8; callers += $17; registers += $22
        mended += $23 }
    END { printf "in all: %d instructions, %d with a guess, %d wrong; CFI is wrong about " \
        "the caller at %d, about a register at %d; %d mended\n", n, guessed, wrong, callers,
        registers, mended }' tallies
finish

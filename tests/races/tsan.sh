#!/bin/bash
# The tests that race real threads, on an engine that is compiled with ThreadSanitizer. It judges by
# C11's happens-before, so it finds on any machine a publication that only a weak one would break.
# The build tree need only be configured.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
# shellcheck source=tests/races/plugins.sh
. "$SRCDIR/tests/races/plugins.sh"
tests=$SRCDIR/tests
# The sanitizer sees the loader's calls of malloc, but not the lock that orders them.
echo 'called_from_lib:ld-linux' >suppressions
export TSAN_OPTIONS="halt_on_error=1 atexit_sleep_ms=0 suppressions=$SCRATCH/suppressions"

# expand TEXT: with the build's make variables. make may first say that it renews its files.
expand() {
    make -s --no-print-directory -C "$BUILDDIR" --eval "expand: ; @echo $1" expand | tail -n 1
}

# The sanitizer ignores fences. Ours order a second look at a version, and publish nothing.
flags=(-std=gnu11 -O1 -g1 -fsanitize=thread -Wno-tsan -fno-plt -DUNSPOOL_RACE_CHECK -D_GNU_SOURCE
    -DHAVE_CONFIG_H -I"$BUILDDIR" -I"$SRCDIR/include" -I"$SRCDIR/src")
# shellcheck disable=SC2016 # make's variables
{
    read -ra libraries <<<"$(expand '$(libengine_la_LIBADD)')"
    expand '$(filter %.c %.S,$(libengine_la_SOURCES) $(libunspool_la_SOURCES) $(libcompat_la_SOURCES))'
} >sources
mkdir engine
tr ' ' '\n' <sources | sort -u | while read -r source; do
    printf '%s\n' "$SRCDIR/$source" "-oengine/${source//\//-}.o"
done | xargs -d '\n' -n2 -P"$(nproc)" gcc "${flags[@]}" -c
ar rcs engine.a engine/*.o

# link NAME ARG...
link() {
    "${FIXTURE_CC:-gcc}" -fsanitize=thread -Wl,-z,now,--build-id -o "$@" engine.a "${libraries[@]}"
}

# fixture NAME SOURCE [FLAG...]. It is not instrumented, so its own atomics order nothing for us.
fixture() {
    compile -c -g1 -DUNSPOOL_RACE_CHECK -I"$SRCDIR/src" "$tests/$2" "${@:3}" -o "$1.o"
    link "$1" "$1.o" -lcmocka -lrt
}

# Older sanitizers cannot place their shadow where addresses have 32 random bits.
run=(setarch -R)
"${run[@]}" true 2>/dev/null || run=(env)

fixture ids ids/table.c -DNATIVE_ONLY -DLEVELS=5
check "threads that add the same stacks" "${run[@]}" ./ids exact
fixture jit jit/traces.c
check "generated code that comes and goes" "${run[@]}" ./jit remote-table storm
fixture registry jit/registry.c
check "look-ups beside a writer of FDEs" "${run[@]}" ./registry
fixture modules remote/modules.c
check "threads on one space, under a small cap" "${run[@]}" ./modules
FIXTURE_CC=g++ fixture storm harm/storm.cc
check "a storm of signals" "${run[@]}" ./storm

sed 's/\(descent.link, memory_order_\)acquire/\1relaxed/' "$SRCDIR/src/ids/stacks.c" >weak.c
gcc "${flags[@]}" -c weak.c
link weak ids.o weak.o
"${run[@]}" ./weak exact 2>report || true
check_match "a stack that is not acquired is reported" 'data race .*weak\.c' report
finish

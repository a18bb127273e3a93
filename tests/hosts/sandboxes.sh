#!/bin/bash
# Kernels that are not quite Linux, and filters that mislead.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/../harm/fixtures.sh"
here=$SRCDIR/tests/hosts

fixture wild.c
compile "$here/filtered.c" -o filtered
check "a probe that calls every page readable" ./filtered probe-lies ./wild
check "a filter that fails prctl, and kills for process_vm_readv" ./filtered prctl-fails ./wild

# As gVisor's vDSO: the loader cannot relocate its dynamic section, and its bias wraps around.
if have ld.lld; then
    compile -shared -xc /dev/null -fuse-ld=lld -o high.so \
        -Wl,-z,rodynamic,--image-base=0xffffffffff700000,-soname,high.so
    check "a library that is linked above its address" env LD_PRELOAD=./high.so ./wild
else
    skip_check "a library that is linked above its address" "ld.lld is not installed"
fi

need_tool runsc
# It writes at the start of a file that it is given, so it gets a pipe.
gvisor() {
    timeout 120 runsc --root="$SCRATCH/state" --rootless --network=none "do" -cwd "$SCRATCH" "$@" 2>&1 | cat
}
gvisor true || skip "gVisor cannot run here"
check "gVisor: traces" gvisor ./wild

compile -xc - -o sleeper <<'END'
#include <stdio.h>
#include <unistd.h>
__attribute__((noipa)) void doze(void) { puts("ready"), fflush(stdout), pause(), puts("woken"); }
int main(void) { doze(); return 0; }
END
# shellcheck disable=SC2016 # for the inner shell
gvisor bash -c 'read -r < <(exec ./sleeper); "$0" stack $!; grep State /proc/$!/status; kill $!' \
    "$BUILDDIR/unspool" >stack.txt || true
check_match "gVisor: unspool stack" ' main' stack.txt
check_match "gVisor: the target goes on" 'State:.[RS]' stack.txt
finish

#!/bin/bash
# What needs a real kernel, under qemu-system: ptrace, cores, perf events and the vDSO. Then each
# machine reads the other's cores and recordings. It runs under emulate.sh, and HOST_UNSPOOL names
# the command as built for the host. KERNEL may name an image to boot in place of Debian's.
# shellcheck source=tests/aarch64/common.sh
. "$(dirname "$0")/common.sh"
[[ -n ${GUEST_ROOT:-} ]] || skip "it is for emulation; here the other tests have a real kernel"
need_tool qemu-system-aarch64 cpio
theirs=${HOST_UNSPOOL:?} ours=$BUILDDIR/unspool
export LD_LIBRARY_PATH=$NATIVE_DIR

# ---- The guest has its files where we have them, so that its cores name ours. ----

# add_libraries PROGRAM
add_libraries() {
    local name path
    for name in $(readelf -d "$1" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'); do
        [[ ! -e lib/$name ]] || continue
        for path in {"$NATIVE_DIR","$DROP_IN_DIR","$GUEST_ROOT"/{,usr/}lib/aarch64-linux-gnu}/"$name"; do
            [[ ! -e $path ]] || break
        done
        cp -L "$path" lib
        add_libraries "$path"
    done
}

mkdir -p bin/.libs lib out disk/{bin,lib,proc,sys,dev,tmp} "disk${PWD%/*}"
compile -march=armv8.2-a+sve -mbranch-protection=pac-ret+b-key -fomit-frame-pointer -pthread -Wl,-z,now \
    "$here/target.c" -Wl,--dynamic-linker="$PWD/lib/ld-linux-aarch64.so.1" -o target
compile -march=armv8.2-a+sve -mbranch-protection=pac-ret -static -pthread "$here/target.c" -o static
compile_both "$here/tracer.c" -lunwind-ptrace -lunwind-generic -o bin/tracer
compile_both "$here/oracle.c" "$SRCDIR/tests/exact/compiled.c" -Wl,-z,lazy -o bin/oracle
compile_both -mbranch-protection=standard "$here/features.c" -lcmocka -o bin/test-features
cp "$ours" "$GUEST_ROOT/usr/bin/perf" bin
cp "$NATIVE_DIR"/*sampler*.so bin/.libs
cp "$BUILDDIR/tests/remote/.libs/live" bin/test-live
cp "$BUILDDIR/tests/remote/process" bin/test-process
cp "$BUILDDIR/tests/aarch64/restart" bin/test-restart
cp "$BUILDDIR/tests/image/keep" bin/test-keep
cp -L "$GUEST_ROOT/lib/aarch64-linux-gnu/libgcc_s.so.1" lib
for program in target bin/* bin/.libs/*; do
    add_libraries "$program"
done
cp "$GUEST_ROOT/bin/busybox" disk/bin
cp lib/ld-linux-aarch64.so.1 disk/lib
install "$here/guest.sh" disk/init
mkdir "disk$PWD"
cp -al bin lib out target static "disk$PWD"
(cd disk && find . | cpio --quiet -o -H newc) >initrd

# The guest's clock counts its instructions, at 8 ns each, so the host's load changes nothing there.
timeout --foreground 900 qemu-system-aarch64 -M virt,mte=on -cpu max,pauth-impdef=on,sve256=on \
    -icount shift=3,sleep=off -m 1024 -nographic -nic none -no-reboot \
    -kernel "${KERNEL:-$(echo "$GUEST_ROOT"/boot/vmlinuz-*)}" -initrd initrd \
    -append "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests folder=$PWD" </dev/null >console
sed '/^BEGIN/,$d' console
tr -d '\r' <console | sed '1,/^BEGIN$/d; /^END$/,$d' | base64 -d | tar -xz -C out
cat out/page

# ---- What ran there ----

for status in out/*.status; do
    name=${status%.status}
    check_equal "${name#out/} succeeds" 0 "$(<"$status")"
    [[ $(<"$status") == 0 && $name != */oracle ]] || sed 's/^/    /' "$name"
done

# names FILE: the stacks of `unspool stack`, one a line, innermost first.
names() {
    awk '/^ *#/ { sub(/\+0x.*/, "", $3); printf "%s ", $3 } /^thread/ { print "" } END { print "" }' "$1"
}

# has_stacks LABEL FILE
has_stacks() {
    cat "$2" >stacks
    check_match "$1: the first thread" ' main[ .].*__libc_start_main _start $' stacks
    check_match "$1: the second" 'spin scalable handler [^ ]+ .*(raise|gsignal) worker [^ ]+ [^ ]+ $' stacks
}
has_stacks "a live process" <(names out/pid)
has_stacks "libunwind-ptrace" out/tracer
has_stacks "a core" <(names out/core.txt)

# is_profile FILE: the spinner has samples, and each is whole.
is_profile() {
    awk '{ all += $NF } /(^|;)(spin|leaf|now)[; ]/ { spinning += $NF }
         /^[^[].*;worker;.*;handler;scalable;spin[; ]/ && !/incomplete/ { whole += $NF }
         /;spin;leaf / { leaf += $NF }
         END { print all, "samples,", spinning, "spinning,", whole, "whole,", leaf, "in the leaf"
               exit !(whole == spinning && leaf > 0) }' "$1"
}
check "unspool record" is_profile out/record.folded
check "the same from outside, of a static program" is_profile out/outside.folded

# ---- Each machine reads the other's. ----

on_host() {
    env -u LD_PRELOAD PATH="$HOST_PATH" "$@"
}
export PERF_BUILDID_DIR=$PWD/out/.debug
check_equal "the host reads that core alike" "$(<out/core.txt)" "$(on_host "$theirs" stack --core out/core 2>&1)"
check "the host reads perf's recording" on_host "$theirs" report -o host.folded out/perf.data
check "and finds the true stacks" is_profile host.folded
check_match "also in the vDSO" ';spin;now;.*;.*(vdso|__kernel)' host.folded
check "aarch64 reads it" "$ours" report -o guest.folded out/perf.data
check "alike" diff host.folded guest.folded

on_host gcc -O2 -I"$SRCDIR/tests" -pthread -Wl,-z,now "$here/target.c" -o host-target
if on_host gdb -batch -ex 'handle SIGUSR1 nostop noprint' -ex run -ex 'gcore host.core' \
    --args ./host-target 600000 abort &>gdb.log && [[ -s host.core ]]; then
    "$ours" stack --core host.core >host-core.txt
    has_stacks "the host's core, read on aarch64" <(names host-core.txt)
else
    skip_check "the host's core, read on aarch64" "gdb is missing, or may not trace"
fi
if on_host perf record -q -e cpu-clock:u -F 1000 --call-graph dwarf,16384 -o host.data ./host-target 300 &>perf.log; then
    check "the host's recording, read on aarch64" "$ours" report -o other.folded host.data
    check "has the true stacks" is_profile other.folded
else
    skip_check "the host's recording, read on aarch64" "perf cannot record here"
fi

# ---- An unmodified client: Debian's perf ----

# script_on FOLDER: the stacks that perf finds with the libunwind in that folder, innermost first.
script_on() {
    LD_LIBRARY_PATH=$1 bin/perf script --no-inline -F ip,sym -i out/perf.data 2>/dev/null |
        awk 'NF { printf "%s ", $2; next } { print "" }'
}
# perf's accessors do not know the vector length, so its stacks end at the SVE frame. Nor do they
# let a walk start in the vDSO.
script_on "$DROP_IN_DIR" >ours.stacks
script_on /nowhere >system.stacks
spinning=$(grep -Ec '^(spin|leaf|now) |clock_gettime| spin ' ours.stacks)
echo "perf script: of $spinning stacks, libunwind takes $(grep -c 'spin scalable' system.stacks) past a signed address"
check "perf script runs on the drop-in" test "$spinning" -gt 10
check_equal "and takes each stack past it" "$spinning" "$(grep -c 'spin scalable' ours.stacks)"
finish

#!/bin/bash
# `unspool report` on what the real perf records, against the workload's known callers and perf's
# own count of samples.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../../..}/tests/support/script.sh"
need_tool perf g++
export HOME=$SCRATCH
unset PERF_BUILDID_DIR
unspool=$BUILDDIR/unspool

# Few and small samples: all fit in the buffer, so a busy machine cannot make perf lose records.
record() {
    timeout 120 perf record -q --no-bpf-event -F 499 "$@" 2>perf.err
}

# can_record OPTION...: tried on a program that is not ours, so that only the machine can fail it.
can_record() {
    rm -rf probe.data
    record -B "$@" -o probe.data true
}

folded() {
    "$unspool" report --format folded "$@" 2>err
}

# samples EXTENDED-REGEX: in the matching lines of `out`.
samples() {
    { grep -E -e "$1" out || true; } | awk '{ sum += $NF } END { print sum + 0 }'
}

# Every sample below work::spin has one of the four true stacks, and each of them occurs.
stacks_are_right() {
    local caller whole=0 count
    for caller in '_start;.*;main;'{in_parent,after_fork,after_exec} '[^[][^;]*;[^;]+;in_thread'; do
        count=$(samples "^$caller;work::spin\(int\)[; ]")
        ((count > 0)) || { cat err out && return 1; }
        whole=$((whole + count))
    done
    ((whole == $(samples 'work::spin'))) || { cat err out && return 1; }
}

# verify LABEL RECORDING
verify() {
    folded "$2" >out
    check "$1: stacks" stacks_are_right
    check_equal "$1: no sample is dropped" \
        "$(perf script -G -F tid -i "$2" 2>perf.err | wc -l)" "$(samples .)"
}

FIXTURE_CC=g++ compile -pthread -Wl,--build-id,-z,now "$SRCDIR/tests/cli/perf/workload.cc" -o workload
dwarf=(-e cpu-clock:u --call-graph "dwarf,2048")
can_record "${dwarf[@]}" || skip "perf cannot record: $(head -n 3 perf.err)"
# On a busy machine perf may overlook that the workload was sampled, and leave its build-id out.
record --buildid-all "${dwarf[@]}" -o file.data ./workload
verify 'file mode' file.data
check_match 'the vDSO has its callers' '^_start;.*work::spin\(int\);.*(vdso|gettimeofday)' out
check_equal 'no frame 0' 0 "$(samples '(^|;)(0x)?0[; ]|unknown\]\+0x0[; ]')"
cp out expected

record "${dwarf[@]}" -o - ./workload | tee pipe.data | folded - >piped
verify 'pipe mode' pipe.data
check 'a pipe gives what its copy does' cmp piped out

if ! grep -q 'define HAVE_ZSTD' "$BUILDDIR/config.h"; then
    skip_check compressed 'built without libzstd'
elif can_record -z "${dwarf[@]}"; then
    record -B -z "${dwarf[@]}" -o compressed.data ./workload
    verify compressed compressed.data
else
    skip_check compressed 'this perf has no -z'
fi

record -B -e page-faults/period=10/u "${dwarf[@]}" -o events.data ./workload
verify 'two events' events.data
check_match 'two events: names' '\) page-faults/period=10/u$' err

if can_record --buildid-mmap "${dwarf[@]}"; then
    record --buildid-mmap "${dwarf[@]}" -o mmap-ids.data ./workload
    verify 'build-ids in mappings' mmap-ids.data
else
    skip_check 'build-ids in mappings' 'this perf or kernel has no --buildid-mmap'
fi

if can_record --threads "${dwarf[@]}"; then
    record -B --threads "${dwarf[@]}" -o threads.data ./workload
    verify 'a directory' threads.data
else
    skip_check 'a directory' 'this perf has no --threads'
fi

record -B -e cpu-clock:u --call-graph dwarf,64 -o short.data ./workload
folded short.data >out
check_match 'a small copy: the remedy' 'ran out of the 64-byte stack copy.*dwarf,256' err
check_equal 'a small copy: no main thread is whole' 0 "$(samples '^_start.*spin')"

if record -N -e cpu-clock:k --call-graph dwarf -o kernel.data -- \
    dd if=/dev/zero of=/dev/null bs=64k count=30000 && grep -qv '^0* ' /proc/kallsyms; then
    folded kernel.data >out
    check_match 'kernel frames follow user frames' '^[^[].*read;entry_SYSCALL.*;vfs_read' out
else
    skip_check 'kernel frames' 'the kernel may not be sampled'
fi

FIXTURE_CC=g++ compile -pthread -fno-omit-frame-pointer "$SRCDIR/tests/cli/perf/workload.cc" -o framed
record -B -e cpu-clock:u -g -o chains.data ./framed
folded chains.data >out
check_match 'frame pointers' ';main;(in_parent|after_fork|after_exec);' out

# The program is rebuilt after it was recorded.
mkdir -p "root$SCRATCH"
mv workload "root$SCRATCH/"
cp framed workload
folded file.data >out
check "perf's build-id cache" cmp out expected
mv .debug hidden
folded file.data >out
check_match 'another build is refused by name' "cannot use $SCRATCH/workload .*build-id" err
check_equal 'and gives no names' 0 "$(samples 'work::spin|(^|;)main[; ]')"
ln -s /usr /lib /lib64 root/
folded --symfs root file.data >out
check '--symfs' cmp out expected
finish

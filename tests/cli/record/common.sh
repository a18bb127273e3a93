# shellcheck shell=bash
# What the scripts in this folder share.
# shellcheck source=tests/support/script.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/script.sh"

UNSPOOL=$BUILDDIR/unspool
export FIXTURES=$SRCDIR/tests/cli/record
if grep -aq __asan_init "$BUILDDIR/.libs/unspool-sampler.so"; then
    skip "libraries built with AddressSanitizer cannot be loaded into ordinary programs"
fi

# record ARGUMENT...: a sample is a millisecond. Leaves `folded`, `out`, `err`, $status, and in
# $elapsed the milliseconds that it took.
record() {
    local began=${EPOCHREALTIME/./}
    rm -f folded
    status=0
    timeout -k 5 120 "$UNSPOOL" record -F 1000 --format folded -o folded "$@" >out 2>err ||
        status=$?
    # shellcheck disable=SC2034
    elapsed=$(((${EPOCHREALTIME/./} - began) / 1000))
}

# samples EXTENDED-REGEX: how many samples have a stack that matches.
samples() {
    { grep -aE -e "$1" folded || true; } | awk '{ sum += $NF } END { print sum + 0 }'
}

# check_range LABEL LOW HIGH VALUE
check_range() {
    if (($4 >= $2 && $4 <= $3)); then
        pass "$1 ($4)"
    else
        cat err
        fail "$1: $4 is not in $2..$3"
    fi
}

# await COMMAND...: until it succeeds, or for a minute.
await() {
    for _ in {1..3000}; do
        "$@" && return
        sleep 0.02
    done
    fail "waited in vain for: $*"
}

# Sets `ways` to the samplers from outside that this machine allows. It asks without the command.
find_ways() {
    ways=()
    compile -xc - -o may-perf <<'END'
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .exclude_kernel = 1};
    return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0;
}
END
    if ./may-perf; then ways+=(perf); else skip_check "perf events" "they are not allowed here"; fi
    if may_trace; then ways+=(ptrace); else skip_check "ptrace" "it is not allowed here"; fi
    ((${#ways[@]})) || finish
}

# shellcheck shell=bash
# What the scripts in this folder share.
# shellcheck source=tests/support/script.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/script.sh"

UNSPOOL=$BUILDDIR/unspool
export FIXTURES=$SRCDIR/tests/cli/record
if grep -aq __asan_init "$BUILDDIR/.libs/unspool-sampler.so"; then
    skip "libraries built with AddressSanitizer cannot be loaded into ordinary programs"
fi

# record ARGUMENT...: a sample is a millisecond. Leaves `folded`, `out`, `err` and $status.
record() {
    rm -f folded
    status=0
    timeout -k 5 120 "$UNSPOOL" record -F 1000 --format folded -o folded "$@" >out 2>err ||
        status=$?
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

# shellcheck shell=bash
# Runs a distribution's own programs on the drop-in ("ours") and on its libunwind ("system").
# shellcheck source=tests/support/script.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/script.sh"

unset LD_LIBRARY_PATH LD_PRELOAD DEBUGINFOD_URLS
export PYTHONMALLOC=malloc PYTHONHASHSEED=1
# shellcheck disable=SC2034 # for the scripts that source this one
PYTHON=(/usr/bin/python3 -BS "$SRCDIR/bench/inputs/work.py")

need_tool readelf /usr/bin/python3
is_built shared || skip "shared libraries were not built"
if [[ $(readelf --dyn-syms -W "$DROP_IN_DIR/libunwind.so.8") == *__asan_* ]]; then
    skip "a sanitized library cannot be loaded into the system's programs"
fi

# system_library FILE: prints its path, or nothing.
system_library() {
    local folder
    for folder in /usr/lib/x86_64-linux-gnu /usr/lib64 /usr/lib; do
        if [[ -e $folder/$1 ]]; then
            echo "$folder/$1"
            return
        fi
    done
}

need_system_libunwind() {
    SYSTEM_DIR=$(system_library libunwind.so.8)
    [[ $SYSTEM_DIR ]] || skip "the system has no libunwind to compare with"
    SYSTEM_DIR=${SYSTEM_DIR%/*}
}

# need_client PROGRAM: it must be installed, and built with libunwind.
need_client() {
    need_tool "$1"
    [[ $(ldd "$(command -v "$1")") == *libunwind* ]] || skip "this $1 does not use libunwind"
}

# on ours|system COMMAND...: leaves SIDE.out and SIDE.err, and for ours the loader's log.
on() {
    local side=$1 settings=("LD_LIBRARY_PATH=$SYSTEM_DIR")
    shift
    if [[ $side == ours ]]; then
        rm -f loader.*
        settings=("LD_LIBRARY_PATH=$DROP_IN_DIR" LD_DEBUG=bindings "LD_DEBUG_OUTPUT=$SCRATCH/loader")
    fi
    timeout -k 5 300 env "${settings[@]}" "$@" >"$side.out" 2>"$side.err" ||
        { cat "$side.err" && false; }
}

# check_ours_served LABEL SYMBOL: in the last run on ours, the loader bound SYMBOL to the drop-in,
# took nothing from another libunwind, and had no complaint.
check_ours_served() {
    grep -h ' to [^ ]*/libunwind[^/]* ' loader.* >bindings || true
    grep -F " to $DROP_IN_DIR/" bindings >our-bindings || true
    check_match "$1: $2 is ours" "symbol .$2'" our-bindings
    check "$1: no other libunwind is used" cmp bindings our-bindings
    check_equal "$1: no loader warning" "" "$(grep -aE \
        'different size|re-linking|no version information|symbol lookup|cannot be preloaded' \
        ours.err || true)"
}

# check_stacks LABEL LEAST PERCENT: ours.stacks and system.stacks, a stack to a line, have at least
# LEAST lines in common, and at most PERCENT of either's are missing from the other.
check_stacks() {
    sort -o ours.stacks ours.stacks
    sort -o system.stacks system.stacks
    local common ours system
    common=$(comm -12 ours.stacks system.stacks | wc -l)
    ours=$(wc -l <ours.stacks)
    system=$(wc -l <system.stacks)
    local most=$((ours > system ? ours : system))
    if ((common >= $2 && (most - common) * 100 <= most * $3)); then
        pass "$1: $common of $most stacks are the same"
    else
        diff ours.stacks system.stacks | head -n 10 || true
        fail "$1: $common stacks are the same, of our $ours and the system's $system"
    fi
}

# Libraries move between runs, but by whole pages: an address's last three digits stay.
page_offsets() {
    sed -E 's/(0x)?[0-9a-f]+([0-9a-f]{3})\b/\2/g'
}

#!/bin/bash
# The caches' protocols under reordered loads and stores, which x86 and qemu do not show. Each
# ordering is read from the source. With those the model must hold, and with any one weakened, fail.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
need_tool spin

names=() defines=()

# define NAME WEAKER ORDER
define() {
    names+=("$1")
    defines+=("#define $1 (weakened == ${#names[@]} -> $2 : $3)")
}

# ordering NAME WEAKER FILE TEXT: of the one statement with that text. If it names none, it is a
# plain atomic operation.
ordering() {
    local statements order
    statements=$(tr -s ' \n' ' ' <"$SRCDIR/src/$3" | tr ';{' '\n' | grep -F -- "$4") || true
    check_equal "$1 is one statement of $3" 1 "$(grep -c . <<<"$statements")"
    order=$(grep -o 'memory_order_[a-z_]*' <<<"$statements" || echo seq_cst)
    define "$1" "$2" "${order#memory_order_}"
}

# What aarch64's instructions make of swap_pair.
swap_order() {
    local code
    code=$(sed -n '/ swap_pair(/,/^}/p' "$SRCDIR/src/common/host_aarch64.h")
    case $code in
    *ldaxp*stlxp*'dmb ish"'*) echo seq_cst ;;
    *ldaxp*stlxp*) echo acq_rel ;;
    *stlxp*) echo release ;;
    *ldaxp*) echo acquire ;;
    *) echo relaxed ;;
    esac
}

faults() {
    WEAKENED=$1 ./pan -E -n | sed -n 's/.*errors: //p'
}

verify() {
    local i
    cp "$SRCDIR/tests/models/"*.pml .
    printf '%s\n' "${defines[@]}" | cat - "$1.pml" >model.pml
    spin -a model.pml >/dev/null
    gcc -w -DSAFETY pan.c -o pan
    check_equal "$1 holds" 0 "$(faults 0)"
    for i in "${!names[@]}"; do
        check_equal "$1 fails with a weaker ${names[i]}" 1 "$(faults $((i + 1)))"
    done
    names=() defines=()
}

ordering GENERATION_LOAD relaxed common/wordmap.h 'atomic_load_explicit(&map->generation'
ordering TABLE_LOAD relaxed common/wordmap.h 'atomic_load_explicit(&map->table'
ordering KEY_LOAD relaxed common/wordmap.h 'atomic_load_explicit(&slot->key'
ordering VALUE_LOAD relaxed common/wordmap.h 'atomic_load_explicit(&slot->value'
ordering FOUND_KEY_LOAD relaxed common/wordmap.c 'found = atomic_load_explicit(&slot->key'
define SWAP acquire "$(swap_order)"
ordering CLEAR acquire common/wordmap.c '(&map->generation, 1'
ordering COPIED_KEY_LOAD relaxed common/wordmap.c '(&source->key'
ordering COPIED_VALUE_LOAD relaxed common/wordmap.c '(&source->value'
ordering PUBLISH acquire common/wordmap.c '(&map->table, &old'
verify wordmap

ordering RESET acquire local/briefs.h 'usp_briefs.resets += STATE_CHANGE'
ordering STATE_LOAD acquire local/briefs.h 'state = usp_briefs.resets'
ordering CLAIMING acq_rel local/briefs.c '(place, &held, claim'
ordering CATCH_UP acq_rel local/briefs.c 'atomic_thread_fence('
ordering EMPTIED_LOAD relaxed local/briefs.c 'emptied_for != state'
ordering EMPTIED_STORE relaxed local/briefs.c 'emptied_for = state'
verify briefs
finish

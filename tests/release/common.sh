# shellcheck shell=bash
# What the scripts in this folder share.
# shellcheck source=tests/support/script.sh
. "$(dirname "${BASH_SOURCE[0]}")/../support/script.sh"
export FIXTURES=$SRCDIR/tests/release

# `make check` must not pass its job server and arguments to the makes that run here.
unset MAKEFLAGS MFLAGS MAKELEVEL

# Prints NAME@@VERSION for each function that programs can link from a shared library.
# libgcc's hooks have a single @: only the loader sees them.
linkable() {
    readelf --dyn-syms -W "$1" |
        awk '$7 ~ /^[0-9]+$/ && $5 != "LOCAL" && $8 !~ /^[^@]*@[^@]/ { print $8 }' | sort
}

# constants HEADER: the names of its enumerators.
constants() {
    gcc -E -P "$1" | grep -Eo '\bUNSPOOL_[A-Z0-9_]+' | sort -u
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$(timeout -k 5 600 "$@" 2>&1) && return
    echo "$output"
    return 1
}

# notices LABEL WHAT COMMAND...: the command fails, and mentions WHAT.
notices() {
    if "${@:3}" &>report; then
        fail "it notices $1"
    else
        check_match "it notices $1" "$2" report
    fi
}

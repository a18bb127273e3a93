# shellcheck shell=bash
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
need_tool gcc objcopy readelf nm python3 llvm-symbolizer
HERE=$SRCDIR/tests/lines
UNSPOOL=$BUILDDIR/unspool
export CCACHE_DISABLE=1 # it may rewrite the paths that a compiler records

# sample NAME FLAG...: builds the C sample, whose objects stay as NAME-*.o.
sample() {
    compile -g "${@:2}" -c "$HERE/sample.c" -o "$1-sample.o" &&
        compile -g "${@:2}" -c "$HERE/other.c" -o "$1-other.o" &&
        compile -g "${@:2}" -w "$1-sample.o" "$1-other.o" -o "$1"
}

# agrees FILE [OPTION...]: with the oracle, and without a warning.
agrees() {
    python3 "$HERE/compare.py" "$UNSPOOL" "$@" 2>warnings && ! grep ^unspool warnings
}

# address_of FILE SYMBOL-PATTERN: of the last such symbol.
address_of() {
    nm -n "$1" | awk -v name="^$2\$" '$3 ~ name { found = $1 } END { print found }'
}

# line_of FILE WORD
line_of() {
    grep -n "/\\* $2 \\*/" "$HERE/$1" | cut -d: -f1
}

#!/bin/bash
# The API's documentation is complete, and agrees with the header.
# shellcheck source=tests/release/common.sh
. "$(dirname "$0")/common.sh"
need_tool gcc g++ readelf
header=$SRCDIR/include/unspool.h
reference=$SRCDIR/docs/api.md
library=$NATIVE_DIR/libunspool.so.0

echo '#include <unspool.h>' >alone.c
strictly=(-fsyntax-only -Wall -Wextra -Wshadow -pedantic -Werror -I"$SRCDIR/include")
check 'the header is C89' gcc -std=c89 "${strictly[@]}" -Wstrict-prototypes alone.c
check 'the header is C++98' g++ -std=c++98 "${strictly[@]}" -x c++ alone.c

# absent_from FILE WORD...
absent_from() {
    local word
    for word in "${@:2}"; do
        grep -qw -e "$word" "$1" || echo "$word"
    done
}

# The registers are given as a range, and the reserved reason is of no use.
mapfile -t names < <(constants "$header" | grep -Ev '^UNSPOOL_(R|END_RESERVED)')
mapfile -t fields < <(gcc -E -P "$header" | sed -n '/^struct unspool_.* {/,/^}/p' |
    sed -nE 's/.*[ *]([a-z_]+)(\[.*\])?;$/\1/p')
check 'the header has constants and fields' test "${#names[@]}" -gt 20 -a "${#fields[@]}" -gt 10
check_equal 'api.md has every constant and field' '' \
    "$(absent_from "$reference" "${names[@]}" "${fields[@]}")"

{
    printf '#include <%s.h>\n' signal stdio unspool
    # shellcheck disable=SC2016
    sed -n '/^```c$/,/^```$/{/^```/!p}' "$reference"
} >examples.c
check_match 'api.md has examples' 'unspool_trace\(' examples.c
check 'they compile' compile -fsyntax-only -Werror examples.c

is_built shared || skip 'shared libraries are not built'
mapfile -t calls < <(linkable "$library" | cut -d@ -f1)
check 'the library has calls' test "${#calls[@]}" -gt 20
check_equal "api.md's table lists exactly the library's calls" "$(printf '%s\n' "${calls[@]}")" \
    "$(sed -nE 's/^\| .(unspool_[a-z_]+). \|.*\| (anywhere|threads|exclusive) \|$/\1/p' "$reference" | sort)"

need_tool groff
ln -s "$SRCDIR/docs/man" man3
for page in man3/*.3 "$SRCDIR/docs/unspool.1"; do
    groff -t -man -ww -Tascii -P-cbou "$page" >"${page##*/}.txt" 2>>warnings || echo "$page" >>warnings
done
check_equal 'the pages render without a warning' '' "$(cat warnings)"

section() {
    sed -n "/^$1\$/,/^[A-Z]/{/^ /p}" "$2.3.txt"
}
for call in "${calls[@]}"; do
    section NAME "$call" | grep -w "$call" >/dev/null &&
        section SYNOPSIS "$call" | tee -a synopses.c | grep -F "$call(" >/dev/null &&
        section ATTRIBUTES "$call" | grep Safety >/dev/null || echo "$call"
done >undocumented
check_equal 'every call has a page, with its prototype and safety' '' "$(cat undocumented)"
check "the prototypes are the header's" compile -fsyntax-only -Werror synopses.c
cat ./*.3.txt >manual
check_equal 'the pages have every constant and field' '' \
    "$(absent_from manual "${names[@]}" "${fields[@]}")"
finish

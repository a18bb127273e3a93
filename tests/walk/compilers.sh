#!/bin/bash
# The random call graph and C++ code, as each compiler builds them, through all three entry points.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/walk

# cmocka's own lines would be counted as cases of this script.
indented() {
    timeout 300 "$@" 2>&1 | sed 's/^/    /'
}

for compilers in 'gcc g++' 'clang clang++'; do
    read -r c cxx <<<"$compilers"
    if ! have "$c" || ! have "$cxx"; then
        skip_check "$c" "it is not installed"
        continue
    fi
    for level in -O0 -O2; do
        FIXTURE_CC=$c compile_both $level -I"$SRCDIR/src" "$here"/{random.c,graph.c,frames.S} -lcmocka -o random
        check "random graph, $c $level" indented ./random 8
        FIXTURE_CC=$cxx compile_both $level "$here/cplusplus.cc" -o cplusplus
        check "C++, $cxx $level" ./cplusplus
    done
    strict=(-fsyntax-only -pedantic -Wall -Wextra -Werror "$SRCDIR/include/unspool.h")
    check "unspool.h as C99, $c" "$c" -xc -std=c99 "${strict[@]}"
    check "unspool.h as C++98, $cxx" "$cxx" -xc++ -std=c++98 "${strict[@]}"
done

compile_both -I"$SRCDIR/src" "$here"/{calls.c,frames.S} -lcmocka -o calls
check "buffers and depth" indented ./calls
finish

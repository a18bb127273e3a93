#!/bin/bash
# A user checks a program that links the libraries as they are installed, without instrumentation.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/hosts

is_silent() {
    timeout 200 "$@" 2>errors && [[ ! -s errors ]] && return
    head -n 40 errors
    return 1
}

if have valgrind; then
    compile_both -g "$here/checked.c" -ldl -o plain
    check memcheck is_silent valgrind -q --error-exitcode=1 ./plain coroutine
else
    skip_check memcheck "valgrind is not installed"
fi

# Their address maps do not allow for as much randomness as some kernels use.
for pair in gcc:thread clang:memory; do
    export FIXTURE_CC=${pair%:*}
    flag=-fsanitize=${pair#*:}
    if compile "$flag" -xc - -o empty <<<'int main(void) { return 0; }' && setarch -R ./empty; then
        compile_both -O1 -g "$flag" "$here/checked.c" -ldl -o sanitized
        check "$flag" is_silent setarch -R ./sanitized
    else
        skip_check "$flag" "$FIXTURE_CC cannot make such a program run here"
    fi
done
finish

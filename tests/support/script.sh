# shellcheck shell=bash
# Sourced by every test script, which then runs in a scratch directory that is removed at exit.
# `make check` sets SRCDIR and BUILDDIR. By hand: BUILDDIR=build bash tests/AREA/NAME.sh
set -euo pipefail
export LC_ALL=C
ulimit -S -c 0

SRCDIR=$(cd "${SRCDIR:-$(dirname "${BASH_SOURCE[0]}")/../..}" && pwd)
BUILDDIR=$(cd "${BUILDDIR:?set BUILDDIR to the build tree}" && pwd)
NATIVE_DIR=$BUILDDIR/.libs
DROP_IN_DIR=$BUILDDIR/lib/unspool
# What the tree was built for, which under emulation is not what uname says.
# shellcheck disable=SC2034
MACHINE=$(sed -n 's/^host_cpu = //p' "$BUILDDIR/Makefile" 2>/dev/null || uname -m)
SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/unspool-test.XXXXXX")
# No test may reach a server, or see what one has given before.
unset DEBUGINFOD_URLS
export DEBUGINFOD_CACHE_PATH=$SCRATCH/debuginfod-cache
passed=0 failed=0 skipped=0 exit_commands=()

# at_exit COMMAND: evaluates it when the script ends, however it ends.
at_exit() {
    exit_commands+=("$1")
}

leave_scratch() {
    local command
    for command in "${exit_commands[@]}"; do
        eval "$command" || true
    done
    cd /
    chmod -R u+rwX "$SCRATCH" || true
    rm -rf "$SCRATCH"
}
trap leave_scratch EXIT
trap 'exit 130' INT TERM
cd "$SCRATCH"

# ---- Verdicts ----

pass() {
    echo "PASS: $1"
    passed=$((passed + 1))
}

fail() {
    echo "FAIL: $1"
    failed=$((failed + 1))
}

# skip_check LABEL REASON: one check cannot run here.
skip_check() {
    echo "SKIP: $1: $2"
    skipped=$((skipped + 1))
}

# Ends the script. One that checked nothing is a skip, and one that did not even try, a failure.
finish() {
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0 && passed + skipped > 0)) || exit 1
    ((passed > 0)) || exit 77
    exit 0
}

# skip REASON: the rest of the script cannot run here.
skip() {
    skip_check "${0##*/}" "$1"
    finish
}

have() {
    command -v "$1" >/dev/null
}

# is_built shared|static: asks how the tree was configured, so that a missing library is a failure.
is_built() {
    local features
    features=$("$BUILDDIR/libtool" --features) || exit 1
    [[ $features != *"disable $1 libraries"* ]]
}

# Whether this machine lets one process attach to another that invites it.
may_trace() {
    gcc "$SRCDIR/tests/support/may_trace.c" -o "$SCRATCH/may-trace" || exit 1
    "$SCRATCH/may-trace"
}

# need_tool TOOL...: skips the rest of the script unless all are installed.
need_tool() {
    local tool
    for tool; do
        have "$tool" || skip "$tool is not installed"
    done
}

# check LABEL COMMAND...: status 0 passes, 77 skips, any other fails. A program gets CHECK_SECONDS
# to finish. A shell function runs as it is; `set -e` does not apply in it, so join steps with &&.
check() {
    local label=$1 status=0
    shift
    if [[ $(type -t "$1") == file ]]; then
        set -- timeout -k 5 "${CHECK_SECONDS:-300}" "$@"
    fi
    "$@" || status=$?
    case $status in
    0) pass "$label" ;;
    77) skip_check "$label" "it cannot run here" ;;
    *) fail "$label (status $status)" ;;
    esac
}

# check_equal LABEL EXPECTED ACTUAL
check_equal() {
    if [[ $2 == "$3" ]]; then
        pass "$1"
    else
        printf 'expected: %s\n  actual: %s\n' "$2" "$3"
        fail "$1"
    fi
}

# check_match LABEL EXTENDED-REGEX FILE: some line of the file matches.
check_match() {
    if grep -aEq -e "$2" "$3"; then
        pass "$1"
    else
        echo "no line matches: $2"
        head -n 20 "$3" || true
        fail "$1"
    fi
}

# ---- Fixtures ----
# Each takes a compiler's arguments. FIXTURE_CC names the compiler: `FIXTURE_CC=g++ compile ...`.
# A later -O overrides the default -O2.

# Sees our headers, the drop-in's and "support/...", and links nothing of ours.
compile() {
    "${FIXTURE_CC:-gcc}" -O2 -Wall -D_GNU_SOURCE -I"$SRCDIR/include" -I"$SRCDIR/include/unspool" \
        -I"$SRCDIR/tests" "$@"
}

# check_quiet LABEL COMMAND...: checks that even a first walk makes no system call, which takes a C
# library that can find a module without one.
check_quiet() {
    if compile -xc - -o "$SCRATCH/finder" 2>/dev/null \
        <<<'int _dl_find_object(); int main(void) { return _dl_find_object(); }'; then
        check "$@"
    else
        skip_check "$1" "the C library has no _dl_find_object"
    fi
}

# Links the build tree's libunspool.
compile_native() {
    compile "$@" -pthread -L"$NATIVE_DIR" -Wl,-rpath,"$NATIVE_DIR" -lunspool -ldl
}

# Links libunspool and the drop-in libunwind. Add -lunwind-ptrace and the like as needed.
compile_both() {
    # The linker would quietly take the system's libunwind instead.
    if [[ ! -e $DROP_IN_DIR/libunwind.so ]]; then
        echo "$DROP_IN_DIR/libunwind.so has not been built" >&2
        return 1
    fi
    compile_native -L"$DROP_IN_DIR" -Wl,--disable-new-dtags,-rpath,"$DROP_IN_DIR" "$@" -lunwind
}

# shellcheck shell=bash
# Uses an installation as its users would. ROOT is what it has before its configured folders.
# shellcheck source=tests/release/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
need_tool gcc g++ make readelf
unset LD_LIBRARY_PATH PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR

{
    read -r bindir && read -r libdir && read -r libexecdir && read -r includedir
    read -r mandir && read -r docdir && read -r version
} < <(
    make -s -C "$BUILDDIR" -f Makefile -f - settings <<'END'
settings:
	@printf '%s\n' '$(bindir)' '$(libdir)' '$(libexecdir)' '$(includedir)' \
		'$(mandir)' '$(docdir)' '$(VERSION)'
END
)
export libexecdir mandir docdir

kinds=()
! is_built shared || kinds+=(shared)
! is_built static || kinds+=(static)

is_usable() {
    if grep -aEq '__(a|ub)san_|__[tm]san_init|__gcov_' "$BUILDDIR/unspool"; then
        skip_check "$1" 'ordinary programs cannot load an instrumented build'
        return 1
    fi
}

# prints_stack PROGRAM FOLDER: it sees its own frames. If it is dynamic, on libraries in that folder.
prints_stack() {
    LD_LIBRARY_PATH=$2 timeout 60 "$1" >out && cat out && grep -q '^[^ ]*print_stack[^ ]* main ' out &&
        if [[ $1 == *static ]]; then
            [[ $(readelf -d "$1") != *NEEDED* ]]
        else
            LD_LIBRARY_PATH=$2 LD_TRACE_LOADED_OBJECTS=1 "$1" | grep -E 'libun(spool|wind)' >loaded &&
                ! grep -vF "=> $2/" loaded
        fi
}

# links COMPILER SOURCE KIND FOLDER PACKAGE...: builds with pkg-config's flags alone, and runs.
links() {
    local compiler=$1 source=$FIXTURES/$2 kind=$3 folder=$4 flags program=./$1-${2%.c}-$3
    local options=(--cflags --libs) mode=()
    [[ $kind == shared ]] || options+=(--static) mode=(-static)
    read -ra flags < <(PKG_CONFIG_LIBDIR=$folder/pkgconfig pkg-config "${options[@]}" "${@:5}") &&
        "$compiler" -O1 -Wall -Werror -MD -MF headers "${mode[@]}" "$source" "${flags[@]}" \
            -Wl,--fatal-warnings,--trace -o "$program" >inputs &&
        grep -qF "$ROOT$includedir/unspool" headers &&
        ! grep -E 'libun(spool|wind)' inputs | grep -vF "$folder/" &&
        prints_stack "$program" "$folder"
}

links_by_cmake() {
    PKG_CONFIG_LIBDIR=$ROOT$libdir/pkgconfig quietly env -u CFLAGS -u LDFLAGS CC=gcc \
        cmake -S "$FIXTURES" -B cmake &&
        quietly cmake --build cmake --target "$1" && prints_stack "cmake/$1" "$ROOT$libdir"
}

check_linking() {
    local kind compiler package
    is_usable linking || return 0
    have pkg-config || { skip_check linking 'pkg-config is not installed' && return; }
    local -x PKG_CONFIG_SYSROOT_DIR=$ROOT PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
    check_equal "pkg-config's version" "$version" \
        "$(PKG_CONFIG_LIBDIR=$ROOT$libdir/pkgconfig pkg-config --modversion unspool)"
    for package in libunwind{,-generic,-ptrace,-coredump}; do
        check "$package is 1.6 or later" \
            env PKG_CONFIG_LIBDIR="$ROOT$libdir/unspool/pkgconfig" pkg-config --atleast-version=1.6 "$package"
    done
    for kind in "${kinds[@]}"; do
        for compiler in gcc g++; do
            check "$compiler, $kind" links $compiler native.c "$kind" "$ROOT$libdir" unspool
        done
        check "libunwind's packages, $kind" \
            links gcc ported.c "$kind" "$ROOT$libdir/unspool" libunwind-{ptrace,coredump}
        if have cmake; then
            check "CMake, $kind" links_by_cmake "$kind"
        else
            skip_check "CMake, $kind" 'cmake is not installed'
        fi
    done
}

# ---- The command ----

installed() {
    timeout -k 5 120 "$ROOT$bindir/unspool" "$@"
}

stack_works() {
    local status=0
    may_trace || return 77
    gcc "$FIXTURES/waiter.c" -o waiter || return
    coproc ./waiter
    local pid=$! input=${COPROC[1]}
    read -r <&"${COPROC[0]}"
    installed stack "$pid" >out 2>&1 || status=$?
    exec {input}>&-
    wait "$pid"
    cat out
    ((status == 0)) && grep -q ' main+0x' out
}

report_works() {
    [[ -e recording ]] || {
        gcc -D_GNU_SOURCE "$SRCDIR"/tests/cli/perf/{synthesize,builder}.c -o synthesize &&
            ./synthesize plain file >recording
    } && installed report --format folded recording >out && grep -Eq ';.* [0-9]+$' out
}

record_works() {
    # shellcheck disable=SC2016
    installed record -F 1000 -o profile.folded -- \
        bash -c 'for ((i = 0; i < 50000; i++)); do :; done; cat /proc/$$/maps' >out &&
        grep -qF "$(realpath "$ROOT$libexecdir")/unspool/unspool-sampler.so" out &&
        grep -q __libc_start_main profile.folded
}

run_works() {
    gcc -I"$ROOT$includedir/unspool" "$FIXTURES/ported.c" -L"$ROOT$libdir/unspool" \
        -lunwind{-ptrace,-coredump,-generic,} -o ported &&
        installed run -- ./ported | grep '^print_stack main ' &&
        installed run -- env LD_TRACE_LOADED_OBJECTS=1 ./ported >out &&
        [[ $(grep -cF "=> $(realpath "$ROOT$libdir")/unspool/" out) == 4 ]] &&
        installed run --exceptions cat /proc/self/maps >out &&
        grep -qF "$(realpath "$ROOT$libdir")/libunspool-exceptions.so" out
}

# check_commands LABEL
check_commands() {
    check_equal "$1: --version" "unspool $version" "$(installed --version)"
    is_usable "$1: the commands" || return 0
    check "$1: stack" stack_works
    check "$1: report" report_works
    is_built shared || { skip_check "$1: record and run" 'shared libraries are not built' && return; }
    check "$1: record" record_works
    check "$1: run" run_works
}

#!/bin/bash
# The drop-in's files: exports, layouts, linking and loading, also against the system's libunwind.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
need_tool gcc g++ nm readelf
is_built shared || skip "shared libraries were not built"
here=$SRCDIR/tests/compat
siblings=("libunwind-$MACHINE.so.8" libunwind-ptrace.so.0 libunwind-coredump.so.0)
all_four=(-lunwind-ptrace -lunwind-coredump -lunwind-generic -lunwind)

# Names, and for data their sizes too. A version would show as part of the name.
exports() {
    nm -DS --defined-only "$1" | awk 'NF == 4 { print $4, $3 ~ /[TW]/ ? "code" : $2 }' | sort
}

# silently VARIABLE=VALUE... COMMAND...: succeeds, and neither it nor the loader says anything.
silently() {
    local output
    output=$(timeout 60 env "$@" 2>&1) && [[ -z $output ]] && return
    echo "$output"
    return 1
}

# ---- Exports ----

exports "$DROP_IN_DIR/libunwind.so.8" >ours
addresses() {
    nm -D --defined-only "$DROP_IN_DIR/libunwind.so.8" | sed -n "s/ T $1/ /p" | sort
}
check_equal 'each _UL function is its _U twin' '' "$(comm -13 <(addresses "_U${MACHINE}_") <(addresses "_UL${MACHINE}_"))"
check_equal 'only the interface is exported' '' \
    "$(grep -Ev '^(_UL?'"$MACHINE"'_|_UPT_|_UCD_|_U_dyn_|(__libunwind)?_Unwind_|__unspool_|unw_backtrace2? |backtrace |__(de)?register_frame)' ours)"
check_equal 'the siblings hold every _U, _UPT and _UCD name' \
    "$(grep -E "^_U($MACHINE|PT|CD)_" ours | grep -Ev '_[gs]etcontext ')" \
    "$(for library in "${siblings[@]}"; do exports "$DROP_IN_DIR/$library"; done | sort)"
for name in get_elf_filename{,_by_ip} get_proc_{info_in_range,name_by_ip} is_plt_entry \
    set_iterate_phdr_function dwarf_search_unwind_table; do
    check_match "1.8's $name" "^_UL${MACHINE}_$name code" ours
done
check_equal 'no library has a run path' '' "$(readelf -d "$DROP_IN_DIR"/*.so.? | grep -E 'R(UN)?PATH')"

# ---- Source built against us ----

compiles_alone() {
    local strictly=(-fsyntax-only -Wall -Wextra -pedantic -Werror)
    gcc -std=c89 "${strictly[@]}" -x c "$1" && g++ "${strictly[@]}" -x c++ "$1"
}
for header in "$SRCDIR"/include/unspool/*.h; do
    [[ ! $header =~ -(x86_64|aarch64).h || $header == *$MACHINE.h ]] || continue
    check "${header##*/} alone, as C89 and C++" compiles_alone "$header"
done
for frame in 24 56; do
    compile -shared -Wl,--build-id=none -DFRAME=$frame "$here/plugin.S" -o plugin$frame.so
done
plugins=(./plugin{24,56,24,56}.so)
if [[ -n ${GUEST_ROOT:-} ]]; then
    skip_check 'another library at the same address' 'qemu-user maps each at a new one'
    plugins=(./plugin24.so)
fi

compile -DUNW_LOCAL_ONLY "$here/client.c" -o local -L"$DROP_IN_DIR" -lunwind -ldl
check 'trap 5: another library at the same address, and no flush' \
    silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./local "${plugins[@]}"

FIXTURE_CC=g++ compile "$here/cleanup.cc" -o cleanup -pthread -L"$DROP_IN_DIR" -lunwind
check 'trap 10: exceptions and pthread_exit run destructors' \
    silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./cleanup

if have pkg-config; then
    flags() {
        PKG_CONFIG_LIBDIR=$DROP_IN_DIR/pkgconfig pkg-config --define-variable=libdir="$DROP_IN_DIR" \
            --define-variable=includedir="$SRCDIR/include/unspool" --cflags --libs "$@" \
            libunwind-ptrace libunwind-coredump
    }
    read -ra shared_flags <<<"$(flags)"
    read -ra static_flags <<<"$(flags --static)"
    gcc -O2 -I"$SRCDIR/tests" "$here/client.c" -o by-name "${shared_flags[@]}" -ldl
    check 'linked by pkg-config' silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./by-name "${plugins[@]}"
    if is_built static; then
        gcc -O2 -I"$SRCDIR/tests" -DSTATIC -static "$here/client.c" -o static "${static_flags[@]}"
        check 'linked statically' silently ./static
    else
        skip_check 'linked statically' 'static libraries were not built'
    fi
else
    skip_check 'linked by pkg-config' 'pkg-config is not installed'
fi

# As libunwind 1.8 has it, with a table of 88 bytes.
echo 'void *_UPT_accessors[11];' | gcc -shared -fPIC -x c - -Wl,-soname,libunwind-ptrace.so.0 -o newer.so
echo 'extern void *_UPT_accessors[11]; int main(void) { return !_UPT_accessors[7]; }' |
    gcc -no-pie -fno-pic -x c - -x none newer.so -o newer
check "trap 1: a copy of 1.8's larger table" silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./newer

# ---- Binaries built against the system's libunwind ----

system=$(dirname "$(gcc -print-file-name=libunwind-ptrace.so)")
[[ $system != . ]] || skip 'libunwind-dev is not installed'

for library in libunwind.so.8 "${siblings[@]}"; do
    # The accessor tables keep their size of 1.6 in later releases.
    check_equal "$library has the system's exports" '' "$(
        comm -23 <(exports "$system/$library") <(exports "$DROP_IN_DIR/$library") |
            grep -Ev '^(_Read.LEB |_U.._accessors 0*(48|58)$)'
    )"
done

gcc "$here/layout.c" -o system-layout
compile "$here/layout.c" -o our-layout
check "layouts and constants are the system's" diff <(./system-layout) <(./our-layout)

gcc -O2 -no-pie -fno-pic -I"$SRCDIR/tests" "$here/client.c" -o built-there "${all_four[@]}" -ldl
readelf -rW built-there >relocations
check_match 'the program copies the accessor table' 'COPY.*_UPT_accessors' relocations
check 'trap 1: it runs without a warning' \
    silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./built-there "${plugins[@]}"

check 'trap 11: it runs with libunwind.so.8 alone preloaded' \
    silently LD_PRELOAD="$DROP_IN_DIR/libunwind.so.8" ./built-there "${plugins[@]}"
LD_PRELOAD=$DROP_IN_DIR/libunwind.so.8 LD_BIND_NOW=1 LD_DEBUG=bindings ./built-there 2>bound || true
check_match 'beside the system siblings' 'binding file [^ ]*libunwind-ptrace' bound
check_equal 'trap 11: and it calls none of them' '' \
    "$(grep -E 'binding file ./built-there .* to [^ ]*libunwind-' bound)"
LD_PRELOAD=$DROP_IN_DIR/libunwind-ptrace.so.0 ./built-there 2>refusal || true
check_match "trap 11: a sibling refuses the system's libunwind.so.8" 'undefined symbol: __unspool_' refusal

if exports "$system/libunwind.so.8" | grep '^_Unwind_Backtrace ' >/dev/null; then
    echo 'int _Unwind_Backtrace(int (*)(void *, void *), void *);
          static int count(void *frame, void *n) { ++*(int *)n; return !frame; }
          int main(void) { int n = 0; _Unwind_Backtrace(count, &n); return n < 2; }' |
        gcc -x c - -o uses-unwind -lunwind
    check 'trap 10: a C program finds _Unwind_*' \
        silently LD_LIBRARY_PATH="$DROP_IN_DIR" ./uses-unwind
else
    skip_check 'trap 10: a C program finds _Unwind_*' "the system's libunwind has none either"
fi
finish

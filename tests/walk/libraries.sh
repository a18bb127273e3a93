#!/bin/bash
# What the libraries ask of the loader, and what they offer to it.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
need_tool readelf nm
native=$NATIVE_DIR/libunspool.so.0

# libgcc's calls that register generated code are passed on to it, and noted on the way.
hooks='__(de)?register_frame(_info(_bases)?)?'

exports() {
    readelf --dyn-syms -W "$1" |
        awk '$5 ~ /GLOBAL|WEAK/ && $6 != "HIDDEN" && $7 ~ /^[0-9]+$/ { sub(/@.*/, "", $8); print $8 }' |
        sort -u
}

# none_but EXTENDED-REGEX: lists the lines of input that do not match it whole.
none_but() {
    grep -Evx "$1" || true
}

# The siblings forward to the __unspool_ names of libunwind.so.8.
unwind_names="_UL?${MACHINE}_.*|_U_dyn_.*|_UPT_.*|_UCD_.*|unw_backtrace2?|backtrace|__unspool_.*"
unwind_names+='|(__libunwind)?_Unwind_.*'
allowed="libc\.so\.6|libunwind(-$MACHINE)?\.so\.8"
if "$BUILDDIR/config.status" --config | grep -E -e '--with-(zlib|lzma)' >/dev/null; then
    allowed+='|libz\.so\.1|liblzma\.so\.5'
fi

for library in "$native" "$DROP_IN_DIR"/libunwind{.so.8,"-$MACHINE.so.8",-ptrace.so.0,-coredump.so.0}; do
    name=${library##*/}
    readelf -dlW "$library" >headers
    check_equal "$name needs libc alone" '' "$(sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' headers | none_but "$allowed")"
    check_match "$name has that soname" "\(SONAME\).*\[$name\]" headers
    check_match "$name binds at load" 'BIND_NOW|\(FLAGS_1\).* NOW' headers
    check_match "$name keeps the stack from executing" 'GNU_STACK.* RW +0x' headers
    check_equal "$name has no dynamic TLS or text relocation" '' \
        "$(readelf -drW "$library" | grep -E 'TEXTREL|DTPMOD|TLSDESC' || true)"
    [[ $library == "$native" ]] ||
        check_equal "$name exports libunwind's names alone" '' \
            "$(exports "$library" | none_but "$unwind_names|$hooks")"
done

declared=$(gcc -E -P "$SRCDIR/include/unspool.h" | grep -v '^typedef' | grep -Eo '\bunspool_[a-z_]+\(' | tr -d '(' | sort -u)
check_equal "libunspool exports what unspool.h declares" "$declared" "$(exports "$native" | none_but "$hooks")"
check_equal "libunspool does not need the drop-in" '' "$(readelf -dW "$native" | grep libunwind || true)"
if is_built static; then
    check_equal "libunspool.a keeps to its prefixes" '' \
        "$(nm -g --defined-only "$NATIVE_DIR/libunspool.a" | awk -F'[ @]' 'NF >= 3 { print $3 }' |
            none_but "(unspool|usp)_.*|$hooks")"
else
    skip_check libunspool.a "static libraries are not built"
fi
finish

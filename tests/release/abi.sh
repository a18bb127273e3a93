#!/bin/bash
# libunspool's ABI against the baseline, which `make refresh-abi` rewrites: no addition is made by
# accident. released.sh holds it to what has been released.
#
# Symbols are compared on the library itself, and types on a model: the header's functions with
# empty bodies. The library's own debug information would not do. It varies with the compiler and
# its flags, exposes private types, and lacks the constants and the calls written in assembly.
# shellcheck source=tests/release/common.sh
. "$(dirname "$0")/common.sh"
need_tool gcc abidw abidiff objcopy readelf
baseline=$FIXTURES/libunspool.abi
header=$SRCDIR/include/unspool.h
map=$SRCDIR/src/api/unspool.map
library=$NATIVE_DIR/libunspool.so.0

# model HEADER MAP: makes model.so.
model() {
    {
        gcc -E -P "$1" | grep -v '^#' | tr '\n' ' ' | sed 's/;/;\n/g' |
            sed -E '/^ *typedef/! s/(\bunspool_[a-z_]+\(.*\));/\1 { __builtin_trap(); }/'
        # As array sizes: in one enum, abidiff overlooks a change to a value that is repeated.
        echo 'struct constants {'
        constants "$1" | sed -E 's/.*/char &_[& % 65536 + 1];/'
        echo '}; void constants(struct constants *all) { (void)all; }'
    } >model.c
    { cat "$2" && echo 'MODEL { constants; };'; } >model.map
    gcc -gdwarf-4 -shared -fPIC -nostdlib -Wl,-soname,libunspool.so.0,--version-script=model.map \
        model.c -o model.so
}

if [[ ${1:-} == --refresh ]]; then
    model "$header" "$map"
    abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --no-parameter-names \
        --type-id-style hash --out-file "$baseline" model.so
    exit
fi

cat >not-linkable <<'END'
[suppress_function]
symbol_name_regexp = ^(constants|__(de)?register_frame.*)$
END

# same_types HEADER
same_types() {
    model "$1" "$map" && abidiff --no-default-suppression "$baseline" model.so
}

# same_symbols LIBRARY
same_symbols() {
    objcopy --strip-debug --remove-section=.gnu_debuglink "$1" stripped.so &&
        abidiff --no-default-suppression --suppressions not-linkable "$baseline" stripped.so
}

check "types and constants are the baseline's" same_types "$header"
check_equal 'the baseline names no folder' '' "$(grep -E "='[^']*/" "$baseline" || true)"
if is_built shared; then
    check "symbols, versions and soname are the baseline's" same_symbols "$library"
    check_equal 'every symbol has a version' '' "$(linkable "$library" | grep -v @@UNSPOOL_ || true)"
else
    skip_check symbols 'shared libraries are not built'
fi

# ---- The check itself ----

# edited_header SED-SCRIPT
edited_header() {
    sed -E "$1" "$header" >edited.h && same_types edited.h
}

# edited_map SED-SCRIPT
edited_map() {
    sed -E "$1" "$map" >edited.map && model "$header" edited.map && same_symbols model.so
}

notices 'a new field' 'type size changed' edited_header 's/uint64_t known;/& uint64_t more;/'
notices 'a narrower field' stack_address edited_header 's/uint64_t (stack_address)/uint32_t \1/'
notices 'a renumbered reason' UNSPOOL_END_FULL edited_header 's/(UNSPOOL_END_ROOT) = 1/\1 = 0/'
notices 'a renumbered flag' UNSPOOL_FRAME_GUESSED edited_header 's/(FRAME_GUESSED) = 2/\1 = 4/'
notices 'another parameter' unspool_backtrace edited_header 's/int max\);/size_t max);/'
notices 'a removed function' '\[D\].*unspool_flush' edited_map '/unspool_flush;/d'
notices 'another symbol version' '\[D\].*UNSPOOL_0' edited_map 's/UNSPOOL_0/UNSPOOL_99/'
finish

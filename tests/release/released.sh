#!/bin/bash
# A program built against a release keeps working. Each release has two files that nothing
# rewrites: abi-VERSION.c for unspool.h, and abi-VERSION.txt for the libraries' exports.
# shellcheck source=tests/release/common.sh
. "$(dirname "$0")/common.sh"
need_tool gcc readelf
header=$SRCDIR/include/unspool.h

# exports LIBRARY...: SONAME NAME[@VERSION] KIND BINDING, and for data the size, of each symbol.
# An absolute symbol only stands for a version, and some linkers leave it out. The drop-in's
# __unspool_ data is opaque: its siblings take the address, and no program can copy it.
exports() {
    local library
    for library; do
        readelf -d --dyn-syms -W "$library" | awk '
            /\(SONAME\)/ { soname = $NF; gsub(/[][]/, "", soname) }
            $1 ~ /:$/ && $7 ~ /^[0-9]+$/ && $5 != "LOCAL" && $6 != "HIDDEN" {
                print soname, $8, $4, $5 ($4 ~ /FUNC/ || $8 ~ /^__unspool_/ ? "" : " " $3)
            }'
    done | sort
}

# keeps_exports RELEASED LIBRARY...
# The loader checks versions, not names: a call that joined a released version would let a new
# program start on the old library, and die at that call.
keeps_exports() {
    exports "${@:2}" >current &&
        awk '
            { version = match($2, /@UNSPOOL_.*/) ? substr($2, RSTART) : "" }
            NR == FNR { missing[$0]; if (version) closed[version]; next }
            $0 in missing { delete missing[$0]; next }
            version in closed { print "new in a released version: " $0; broken = 1 }
            END {
                for (line in missing) { print "removed or changed: " line; broken = 1 }
                exit broken
            }' "$1" current
}

# keeps_types RELEASED HEADER
keeps_types() {
    gcc -fsyntax-only -I"$(dirname "$2")" "$1"
}

for types in "$FIXTURES"/abi-*.c; do
    release=$(basename "${types##*/abi-}" .c)
    check "the types and constants of $release" keeps_types "$types" "$header"
    if is_built shared; then
        check "the exports of $release" keeps_exports "${types%.c}.txt" \
            "$NATIVE_DIR/libunspool.so.0" "$DROP_IN_DIR"/libunwind*.so.*
    else
        skip_check "the exports of $release" 'shared libraries are not built'
    fi
done

# ---- The check itself ----

# edited_header SED-SCRIPT
edited_header() {
    sed -E "$1" "$header" >unspool.h && ! cmp -s unspool.h "$header" &&
        keeps_types "$FIXTURES/abi-0.1.0.c" ./unspool.h
}

check 'it accepts a new call' edited_header 's/^void unspool_flush.*/& void unspool_more(void);/'
check 'it accepts a new reason' edited_header 's/UNSPOOL_END_RESERVED =/UNSPOOL_END_MORE, &/'
check 'it accepts a field at the end of a location' \
    edited_header '/^struct unspool_location \{/,/^\}/s/^\}/uint64_t more; }/'
notices 'a field at the end of a snapshot' 'sizeof.struct unspool_snapshot' \
    edited_header '/^struct unspool_snapshot \{/,/^\}/s/^\}/uint64_t more; }/'
notices 'a field inside a location' map_size edited_header 's/uint64_t map_size;/int more; &/'
notices 'a removed field' map_size edited_header '/uint64_t map_size;/d'
notices 'a narrower field' stack_address edited_header 's/uint64_t (stack_address)/uint32_t \1/'
notices 'a reason among the old ones' END_LOOP edited_header 's/UNSPOOL_END_LOOP,/MORE, &/'
notices 'a removed constant' STAT_MODULE_BYTES edited_header '/^ +UNSPOOL_STAT_MODULE_BYTES/d'
notices 'a removed call' unspool_flush edited_header '/^void unspool_flush/d'
notices 'another parameter' unspool_backtrace edited_header 's/int max\);/size_t max);/'
notices 'another callback' unspool_read_fn edited_header 's/size_t (unspool_read_fn)/int \1/'

# edited_library SED-SCRIPT: edits a made-up library's source, version script and soname.
edited_library() {
    sed -E "$1" >made-up <<'END'
c void call(void) {} void plain(void) {} char table[64];
map UNSPOOL_0 { call; };
soname libmade-up.so.0
END
    sed -n 's/^map //p' made-up >made-up.map
    sed -n 's/^c //p' made-up | gcc -shared -fPIC -nostdlib -x c - -o made-up.so \
        -Wl,--version-script=made-up.map,-soname,"$(sed -n 's/^soname //p' made-up)" &&
        keeps_exports made-up.txt made-up.so
}
printf 'libmade-up.so.0 %s\n' 'call@@UNSPOOL_0 FUNC GLOBAL' 'plain FUNC GLOBAL' \
    'table OBJECT GLOBAL 64' >made-up.txt
more='s/^c /&void more(void) {} /'

check 'it accepts the same exports' edited_library ''
check 'it accepts a new version' edited_library "$more; s/^map .*/& UNSPOOL_1 { more; };/"
check 'it accepts a new name without a version, as the drop-in has them' edited_library "$more"
notices 'a new call in an old version' '^new .* more@@' edited_library "$more; s/call;/& more;/"
notices 'a removed symbol' '^removed .* plain ' edited_library 's/void plain/static &/'
notices 'another version' '^removed .* call@@' edited_library 's/UNSPOOL_0/UNSPOOL_1/'
notices 'a version on a plain name' '^removed .* plain ' edited_library 's/^map .*/& V { plain; };/'
notices 'another soname' '^removed .* plain ' edited_library 's/so\.0/so.1/'
notices 'another size' '^removed .* table ' edited_library 's/64/72/'
notices 'another kind' '^removed .* plain ' edited_library 's/void plain\(void\) \{\}/int plain;/'
finish

# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables are for the scripts that source this
# Comparisons of tests/image/query with binutils. In each, TRUTH is a file that binutils can read in
# full, and the remaining arguments tell query which image to read.
need_tool readelf nm objdump objcopy strip
QUERY=$BUILDDIR/tests/image/query
SAMPLE=$SRCDIR/tests/image/sample.c

# mawk has no strtonum.
AWK_HEX='function hex(text,  i, n) {
    for (i = 1; i <= length(text); i++) n = n * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
    return n + 0
}'

same_lines() {
    [[ -s $1 ]] && diff "$1" "$2" | head -n 10
}

# address_of TRUTH SYMBOL [OFFSET]
address_of() {
    printf '%x\n' $((0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1 }') + ${3:-0}))
}

# name_at TRUTH SYMBOL OFFSET HOW PATH [ROOT]
name_at() {
    address_of "$1" "$2" "$3" | "$QUERY" names "${@:4}" | cut -d' ' -f1
}

# functions_match --syms|--dyn-syms TRUTH HOW PATH [ROOT]: the first and last byte of each function
# have its start and size, and one of its names.
functions_match() {
    readelf -W "$1" "$2" 2>/dev/null | awk "$AWK_HEX"'
        $4 ~ /^I?FUNC$/ && $7 != "UND" && $3 != "0" && $8 !~ /\$plt/ {
            size = $3 ~ /^0x/ ? hex(substr($3, 3)) : $3
            sub(/@.*/, "", $8)
            printf "%x %s %x %d\n%x %s %x %d\n", hex($2), $8, hex($2), size,
                hex($2) + size - 1, $8, hex($2), size
        }' >truth
    [[ -s truth ]] && "$QUERY" names "${@:3}" <truth >answers &&
        paste -d' ' truth answers | awk '
            NR == FNR { known[$2, $3, $4]; next }
            !(($5, $6, $7) in known) || $3 != $6 { if (wrong++ < 5) print }
            END { exit wrong > 0 }' truth -
}

# fdes_match TRUTH HOW PATH [ROOT]: the first and last byte of each FDE lead to it.
fdes_match() {
    readelf -W --debug-dump=frames,no-follow-links "$1" | awk "$AWK_HEX"'
        $4 == "FDE" && split($6, pc, /[=.]+/) && hex(pc[2]) && pc[2] != pc[3] "" {
            printf "%s\n%x\n", pc[2], hex(pc[3]) - 1 >"questions"
            printf "%s %s\n%s %s\n", pc[2], pc[3], pc[2], pc[3]
        }' >truth
    "$QUERY" fdes "${@:2}" <questions >answers && same_lines truth answers
}

# drop_sections FILE: as sstrip leaves it.
drop_sections() {
    head -c 8 /dev/zero | dd of="$1" bs=1 seek=40 conv=notrunc status=none
    head -c 4 /dev/zero | dd of="$1" bs=1 seek=60 conv=notrunc status=none
}

# can_link LINKER LABEL
can_link() {
    have "ld.$1" || { skip_check "$2" "ld.$1 is not installed" && false; }
}

LIBC=$(realpath "$(gcc -print-file-name=libc.so.6)")

#!/bin/bash
# The folders of src/ keep their order, and the check for that notices each kind of fault.
# shellcheck source=tests/release/common.sh
. "$(dirname "$0")/common.sh"
layers=$SRCDIR/tests/support/layers.sh

check 'src/ keeps its order' bash "$layers" "$SRCDIR/src"

# add FILE [LINE]
add() {
    mkdir -p "$(dirname "src/$1")"
    echo "${2:-}" >>"src/$1"
}

# tree ENTRY...: checks a made-up tree. An entry is 'FILE: LINE', or 'FILE INCLUDED-FILE'.
tree() {
    local entry
    rm -rf src
    for entry; do
        if [[ $entry == *:* ]]; then
            add "${entry%%:*}" "${entry#*: }"
        else
            add "${entry% *}" "#include \"${entry#* }\""
            add "${entry#* }"
        fi
    done
    bash "$layers" src
}

check 'it accepts the order' tree 'elf/a.h common/a.h' 'image/a.h elf/a.h' 'image/a.h dwarf/a.h' \
    'jit/a.h image/a.h' 'walk/a.h jit/a.h' 'x86_64/a.h walk/a.h' 'x86_64/a.c x86_64/guess/a.h' \
    'x86_64/guess/a.c x86_64/b.h' 'local/a.h x86_64/a.h' 'remote/a.h x86_64/guess/a.h' \
    'api/a.h local/a.h' 'api/a.h remote/a.h' 'compat/client/a.h api/a.h' 'compat/a.c common/a.h' \
    'compat/a.c compat/client/a.h' 'compat/a.c compat/a.h' 'compat/a.c: #include <unspool/libunwind.h>'
check "and the command's" tree 'cli/a.h: #include <unspool.h>' 'cli/a.h common/reader.h' \
    'cli/profile/a.h cli/a.h' 'cli/perf/a.h cli/profile/a.h' 'cli/record/sampler/a.h elf/note.h' \
    'cli/record/a.h cli/record/sampler/a.h' 'cli/main.c cli/record/a.h' 'cli/main.c cli/stack/a.h'
for pair in 'common/a.c elf/a.h' 'elf/a.c dwarf/a.h' 'dwarf/a.c elf/a.h' 'image/a.c jit/a.h' \
    'walk/a.h x86_64/guess/a.h' 'x86_64/a.S local/a.h' 'remote/a.c local/a.h' 'local/a.c remote/a.h' \
    'api/a.c compat/client/a.h' 'compat/client/a.c compat/a.h' 'compat/a.c cli/a.h' \
    'cli/a.c common/sys.h' 'cli/main.c api/a.h' 'cli/a.c cli/profile/a.h' \
    'cli/profile/a.c cli/perf/a.h' 'cli/record/sampler/a.c cli/stack/a.h'; do
    notices "${pair/ / including }" "^${pair% *}:1: .* may not include ${pair#* }" tree "$pair"
done
notices 'a relative path' 'include walk/a.h' tree 'elf/a.c: #include "../walk/a.h"' 'walk/a.h: '
notices 'angle brackets' 'include walk/a.h' tree 'elf/a.c: #  include <walk/a.h>' 'walk/a.h: '
notices "the drop-in's header" 'may not' tree 'local/a.c: #include <unspool/libunwind.h>'
for file in module/a.c walk/more/a.c a.c; do
    notices "$file" "^$file: its folder has no place" tree "$file: "
done
notices 'a cycle' loop tree 'elf/a.c elf/b.h' 'elf/b.c elf/c.h' 'elf/c.c: #include "a.h"' 'elf/a.h: '

check 'x86 has its places' tree 'x86_64/a.c: rbp' 'common/host_x86_64.h: rbp' 'compat/a.c: rbp'
check 'other words are not x86' tree 'walk/a.c: strip, move, response, r100, 0xcc9e2d51, opcode'
for line in UNSPOOL_RSP 'memo_rbp_at()' '/* in %r12d */' R_X86_64_JUMP_SLOT has_endbr 'byte == 0xcc' \
    '"\xff\x25"'; do
    notices "$line" '^walk/a.c:1: .* belongs in x86_64/' tree "walk/a.c: $line"
done
finish

#!/bin/bash
# Libraries that are mapped from inside a bigger file: an archive, or the program itself.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/remote
export NEEDS_FILES=1
page=$(getconf PAGESIZE)

compile_native "$here/inspect.c" -o inspect
compile -fomit-frame-pointer -c "$here/target.c" -o target.o
compile target.o -o target -ldl

member() {
    compile -fomit-frame-pointer -fPIC -shared -nostdlib -fno-stack-protector \
        -Wl,-Bsymbolic,-e,library_outer "$here/library.c" -o "$@"
}

# add FILE MEMBER: appends it at a page boundary, and prints where.
add() {
    truncate -s "%$page" "$1" && stat -c %s "$1" && cat "$2" >>"$1"
}

try() {
    check "$1" ./inspect pid,maps "${@:2}"
    check "$1, core" ./inspect core "${@:2}"
}

# The same layout and no build-id, so that only their places in the archive tell them apart.
member plain.so -Wl,--build-id=none
member decoy.so -Wl,--build-id=none -Dlibrary_inner=library_decoy
echo 'PK, and then some' >archive
decoy=$(add archive decoy.so) plain=$(add archive plain.so) again=$(add archive decoy.so)
try 'one of several' ./target - archive "$decoy" "$again" "$plain"

for flag in -fuse-ld={bfd,lld,mold} -Wl,-z,noseparate-code; do
    if [[ $flag == -fuse-ld=* ]] && ! have "ld.${flag#*=}"; then
        skip_check "$flag" "ld.${flag#*=} is not installed"
        continue
    fi
    member member.so "$flag"
    try "in an archive, $flag" ./target - archive "$(add archive member.so)"
done
if have ld.lld; then
    echo 'const char constants[20000] = {1};' >constants.c
    member member.so -fuse-ld=lld constants.c
    try "in an archive, with code that starts amid a page" ./target - archive "$(add archive member.so)"
fi

cp target tailed
try "in the program's tail" ./tailed - tailed "$(add tailed plain.so)"

echo ".section .rodata; .balign $page; member: .incbin \"plain.so\"; .section .note.GNU-stack" >data.s
for layout in separate-code noseparate-code; do
    compile target.o data.s -Wl,-z,$layout -o holder -ldl
    try "in the program's data, $layout" ./holder - holder "0x$(nm holder | sed -n 's/ r member$//p')"
done

# The program's text is split where a member starts in it, and its own code follows.
member amid.so -Wl,-z,noseparate-code
echo ".text; .balign $page; .globl amid; amid: .incbin \"amid.so\"; .balign $page" >amid.s
echo '.section .note.GNU-stack' >>amid.s
cat >split.c <<'END'
#include <stdlib.h>
#include <sys/mman.h>
extern char amid[], etext[];
__attribute__((constructor)) static void split(void)
{
    if (madvise(amid, etext - amid, MADV_DONTFORK))
        abort();
}
END
compile amid.s target.o split.c -o split -ldl
try "a piece of the program's text that starts with a member" ./split

if have gcore && may_trace; then
    check "gdb's core" ./inspect gcore ./target - archive "$plain"
else
    skip_check "gdb's core" "gdb is not installed, or may not attach"
fi

cp archive doomed
ONCE_OPEN='rm doomed' check 'deleted once open' ./inspect pid ./target - doomed "$plain"
cp archive doomed
ONCE_READY='rm doomed' check 'deleted before' ./inspect pid ./target - doomed "$plain"
finish

#!/bin/bash
# Modules of another process: every linker's layout, and files that are not where they were.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/remote

compile_native "$here/inspect.c" -o inspect
# /proc shows no rbp, so the targets must do without.
flags=(-fPIC -fomit-frame-pointer -c)
compile "${flags[@]}" "$here/target.c" -o target.o
compile "${flags[@]}" -DSTATIC "$here/target.c" -o static.o
compile "${flags[@]}" -g -fno-asynchronous-unwind-tables "$here/target.c" -o debug-frame.o
compile "${flags[@]}" "$here/library.c" -o library.o

# try LABEL WAYS COMMAND...: a core is a check of its own, as many machines cannot make one.
try() {
    local label=$1 ways=$2
    shift 2
    [[ $ways == core ]] || check "$label" ./inspect "${ways%,core}" "$@"
    [[ $ways != *core ]] || check "$label, core" ./inspect core "$@"
}

# layout NAME FLAG...: a program and a library, both linked that way.
layout() {
    local name=$1 shared
    shift
    if [[ $* =~ -fuse-ld=([a-z]+) ]] && ! have "ld.${BASH_REMATCH[1]}"; then
        skip_check "$name" "ld.${BASH_REMATCH[1]} is not installed"
        return
    fi
    shared=("${@/-no-pie/-O2}")
    if compile target.o -o "$name" "$@" -ldl &&
        compile -shared library.o -o "$name.so" "${shared[@]}"; then
        try "$name" pid,maps,core "./$name" - "./$name.so"
    else
        fail "$name links"
    fi
}

for linker in bfd gold lld mold; do
    layout $linker -fuse-ld=$linker
    layout $linker-no-pie -fuse-ld=$linker -no-pie
done
layout one-segment -Wl,-z,noseparate-code
layout large-pages -Wl,-z,noseparate-code,-z,max-page-size=0x200000
# As on aarch64: the header is in the text, and no other segment shows the file's first page.
layout data-apart -Wl,-z,noseparate-code,-z,max-page-size=0x10000,-z,relro
layout two-text-segments -no-pie -Wl,--section-start=apart=0x800000
layout two-text-segments-pie -Wl,--section-start=apart=0x800000
echo 'SECTIONS { apart 0x800000 : { *(apart) } } INSERT AFTER .data;' >apart.ld
layout two-text-segments-lld -fuse-ld=lld -Wl,-T,apart.ld
layout unsorted-index -fuse-ld=lld -Wl,--section-start=apart=0x800000
layout no-index -Wl,--no-eh-frame-hdr
layout no-build-id -Wl,--build-id=none
layout 'path with  spaces'

cp bfd $'line\nbreak'
try 'a line break in the path' pid,core $'./line\nbreak'

for kind in -static -static-pie '-static -Wl,--no-eh-frame-hdr'; do
    # shellcheck disable=SC2086
    compile static.o $kind -o static
    try "$kind" pid,maps,core ./static
done

compile debug-frame.o -o debug-frame -ldl
try .debug_frame pid,maps,core ./debug-frame
objcopy --only-keep-debug debug-frame split.debug
objcopy --strip-all --add-gnu-debuglink=split.debug debug-frame split
try 'a separate debug file' pid,maps,core ./split

cp bfd no-table
header=$(readelf -lW no-table | awk '$1 == "GNU_EH_FRAME" { print $2 }')
printf '\xff\xff' | dd of=no-table bs=1 seek=$((header + 2)) conv=notrunc status=none
try 'an index without a table' pid,maps,core ./no-table

for name in bfd bfd-no-pie one-segment data-apart lld mold; do
    [[ -e $name.so ]] || continue
    try "$name, text moved" pid,core "./$name" moved-text "./$name.so"
    try "$name, also mapped as data" pid,core "./$name" also-data "./$name.so"
done

# Each core above was also tried without its list of files. These leave the loader's list less to say.
long=$(printf '%0250d/' {1..15})
mkdir -p "$long" && echo >"${long}file" && ln -s "${long}file" long-path
LACKS_FILES=1 try 'too many mappings for NT_FILE' core ./bfd many-mappings ./bfd.so
check 'no PWD, core' env -u PWD ./inspect core ./bfd - ./bfd.so
printf '#!./bfd\n' >script && chmod +x script
try 'the interpreter of a script' core ./script
try 'started by the loader' pid,core "$(readelf -lW bfd | sed -n 's/.*interpreter: \(.*\)]/\1/p')" \
    ./bfd - ./bfd.so
# glibc lists other namespaces from 2.35.
glibc=$(getconf GNU_LIBC_VERSION)
if ((${glibc##*.} >= 35)); then
    try 'another namespace' pid,core ./bfd namespace ./bfd.so
else
    skip_check 'another namespace' "$glibc does not list it"
fi

FIRST_MODULE='[vdso]' try 'in the vDSO' core ./bfd vdso
if have gcore && may_trace; then
    check "gdb's core" ./inspect gcore ./bfd - ./bfd.so
else
    skip_check "gdb's core" "gdb is not installed, or may not attach"
fi

# Root can open any mapped file through /proc; others have only the process's memory.
files_that_are_gone() {
    local who=$1 name change
    shift
    for name in bfd lld no-build-id no-index; do
        [[ -e $name.so ]] || continue
        for change in 'rm program' 'mv other program' 'rm lib.so' 'mv other lib.so'; do
            cp "$name" program && cp "$name.so" lib.so && cp large-pages.so other
            ONCE_READY=$change check "$name, $change, $who" "$@" ./inspect pid ./program - ./lib.so
        done
        check "$name, memfd, $who" "$@" ./inspect pid "./$name" memfd "./$name.so"
    done
    cp data-apart program && cp data-apart.so lib.so
    ONCE_READY='rm program lib.so' check "text moved with its header, and no files, $who" "$@" \
        ./inspect pid ./program moved-text ./lib.so
    check "the same from a memfd, $who" "$@" ./inspect pid ./data-apart memfd,moved-text ./data-apart.so
    cp bfd.so lib.so
    ONCE_OPEN='rm lib.so' check "deleted once open, $who" "$@" ./inspect pid ./bfd - ./lib.so
}
files_that_are_gone "$(id -un)"
if ((EUID == 0)) && setpriv --bounding-set=-all true; then
    files_that_are_gone unprivileged setpriv --bounding-set=-all --inh-caps=-all
elif ((EUID == 0)); then
    skip_check unprivileged "setpriv cannot drop root's capabilities"
fi

cp bfd.so lib.so
try 'a memfd that is dumped whole' core sh -c \
    'echo 0x3f >/proc/self/coredump_filter && exec ./bfd memfd ./lib.so'
cp data-apart.so gone.so
NEEDS_FILES=1 ONCE_READY='rm gone.so' try 'text moved with its header, and no file' core \
    ./data-apart moved-text ./gone.so
ONCE_READY='cp bfd.so new && mv new lib.so' try 'reinstalled' core ./bfd - ./lib.so
mkdir empty
try chroot pid ./bfd chroot ./bfd.so

# The same paths lead to other files here, and the debug file is in the namespace alone.
mkdir inside outside
cp split split.debug no-build-id.so inside
cp bfd outside/split
cp large-pages.so outside/no-build-id.so
namespace=(unshare --user --map-root-user --mount)
unshare --mount true 2>/dev/null && namespace=(unshare --mount)
if "${namespace[@]}" mount --bind inside outside; then
    try 'another mount namespace' pid "${namespace[@]}" sh -c \
        'mount --bind inside outside && exec outside/split - outside/no-build-id.so'
else
    skip_check 'another mount namespace' 'none can be made'
fi
finish

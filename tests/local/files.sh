#!/bin/bash
# A module's file is deleted, replaced or never had a name: no trace suffers, and no name is wrong.
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/local/build.sh"

compile -fPIE -c "$HERE/host.c"
# A privileged process can still open a deleted file, so it may know the static function's name.
unprivileged=()
if ((EUID == 0)); then
    need_tool setpriv
    unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)
fi

# run LABEL ORDER...: on fresh copies of the program and of both libraries.
run() {
    cp host program
    cp first.so a.so
    cp other.so b.so
    check "build-id $id: $1" "${unprivileged[@]}" ./program "${@:2}"
}

mkdir empty
for id in sha1 none; do
    compile_both host.o -Wl,--build-id=$id -ldl -o host
    # Only .symtab and the build-id, if any, tell the two apart.
    library -Wl,--build-id=${id/sha1/0x0101010101010101} -o first.so
    library -Wl,--build-id=${id/sha1/0x0202020202020202} -DSPELLING=library_other -o other.so

    if [[ -z ${GUEST_ROOT:-} ]]; then
        run "program deleted" delete=program trace
        run "program replaced" replace=program=b.so trace
    else
        skip_check "build-id $id: program gone" "under qemu-user, /proc/thread-self/exe is the emulator"
    fi
    run "library deleted" open=./a.so delete=a.so static-name=- trace
    run "library replaced" open=./a.so replace=a.so=b.so static-name=- trace
    run "another directory" open=./a.so cd=empty trace
    run "memfd, closed" open-memfd=a.so static-name=- trace
    run "memfd, open" open-kept-memfd=a.so trace
    run "another library at the address" open=./a.so trace close \
        open=./b.so static-name=library_other trace
    run "another library at the address and path" open=./a.so trace close replace=a.so=b.so \
        open=./a.so static-name=library_other trace
    run "no memory" open=./a.so forbid=memory trace
    run "a lack of descriptors is not remembered" open=./a.so trace close open=./b.so \
        forbid=files static-name=- trace allow=files static-name=library_other trace

    cp first.so a.so
    check "build-id $id: no /proc" ./host open=./a.so chroot=. trace
    library -Wl,--build-id=$id -DSPELLING=library_other -fno-stack-protector -O1 -o b.so
    check "build-id $id: no /proc, library replaced" ./host open=./a.so replace=a.so=b.so chroot=. \
        static-name=- trace
done

id=none
library -Wl,--build-id=none "${DEBUG_FRAME[@]}" -o first.so
library -Wl,--build-id=none "${DEBUG_FRAME[@]}" -O0 -o other.so
run ".debug_frame outlives its file" open=./a.so trace delete=a.so static-name='*' flush trace
library "${DEBUG_FRAME[@]}" -o watched.so
check "a guess made for lack of descriptors is not kept" ./host open=./watched.so static-name='*' \
    forbid=files trace pardon allow=files trace
run "another .debug_frame at the address and path" open=./a.so trace close replace=a.so=b.so \
    open=./a.so trace
finish

#!/bin/bash
# unspool run, and how the command finds its libraries once it is installed and moved.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

# Another libunwind, whose unw_backtrace makes the client fail.
mkdir other
echo 'int unw_backtrace(void) { return 0; }' >other.c
compile -shared -fPIC -Wl,-soname,libunwind.so.8 -o other/libunwind.so.8 other.c
compile -c -fPIC "$FIXTURES/user.c"
compile -o plain user.o other/libunwind.so.8 -ldl
compile -o runpath user.o other/libunwind.so.8 -ldl -Wl,--enable-new-dtags,-rpath,"$PWD/other"
compile -o rpath user.o other/libunwind.so.8 -ldl -Wl,--disable-new-dtags,-rpath,"\$ORIGIN/other"
compile -shared -o libuser.so user.o other/libunwind.so.8 -ldl \
    -Wl,--disable-new-dtags,-rpath,"$PWD/other"
compile -o library-rpath ./libuser.so
echo "#!$PWD/rpath" >script
chmod +x script

# check_drop_in LABEL FOLDER COMMAND...: the client works, on the libunwind in that folder.
check_drop_in() {
    local loaded
    loaded=$("${@:3}") || loaded=failed
    check_equal "$1" "$(realpath "$2/libunwind.so.8")" "$loaded"
}

check_equal "left alone, an RPATH wins" "$(pwd -P)/other/libunwind.so.8" \
    "$(LD_LIBRARY_PATH=$DROP_IN_DIR ./rpath)"
for program in plain runpath rpath library-rpath script; do
    check_drop_in "$program" "$DROP_IN_DIR" "$UNSPOOL" run -- ./$program
done
check_drop_in "a program in PATH" "$DROP_IN_DIR" env PATH="/absent:$PWD" "$UNSPOOL" run rpath
check_drop_in "a child" "$DROP_IN_DIR" "$UNSPOOL" run sh -c ./plain
check_drop_in "ahead of the user's folders" "$DROP_IN_DIR" \
    env LD_LIBRARY_PATH="$PWD/other" "$UNSPOOL" run ./plain
check_equal "the user's variables are kept" "$(realpath "$DROP_IN_DIR"):/a:/b libm.so.6" \
    "$(LD_LIBRARY_PATH=/a:/b LD_PRELOAD=libm.so.6 "$UNSPOOL" run printenv LD_LIBRARY_PATH LD_PRELOAD |
        xargs)"
check_equal "an empty variable does not add the current folder" "$(realpath "$DROP_IN_DIR")" \
    "$(LD_LIBRARY_PATH='' "$UNSPOOL" run printenv LD_LIBRARY_PATH)"
check_equal "input, options and status pass through" "words"$'\n'2 \
    "$("$UNSPOOL" run grep -h words - absent <<<words 2>err || echo $?)"
check_equal "a missing command" 127 "$("$UNSPOOL" run ./absent 2>err || echo $?)"
check_equal "no command" 2 "$("$UNSPOOL" run 2>err || echo $?)"
echo 'int main(void) { return 0; }' >zero.c
if compile -static -o static zero.c; then
    "$UNSPOOL" run ./static 2>err
    check_match "a static program" 'static is statically linked' err
else
    skip_check "a static program" "there is no static libc"
fi

# The installed layout is copied by hand: `make install` would relink beside running tests.
folder() {
    make -s --no-print-directory -C "$BUILDDIR" -f Makefile -f - print-folder \
        <<<"print-folder: ; @echo '\$($1)'"
}
bin=$(folder bindir) lib=$(folder libdir)/unspool libexec=$(folder samplerexecdir)
compile -pthread -o workload "$FIXTURES/workload.c" -ldl
for root in "$PWD/moved" "$PWD/with space: and colon"; do
    mkdir -p "$root"{"$bin","$lib","$libexec"}
    cp "$UNSPOOL" "$root$bin"
    cp -L "$DROP_IN_DIR"/*.so.[08] "$root$lib"
    cp "$BUILDDIR/.libs/unspool-sampler.so" "$root$libexec"
    ln -sf "$root$bin/unspool" link
    for program in plain rpath; do
        check_drop_in "${root##*/}: run $program" "$root$lib" ./link run ./$program
    done
    UNSPOOL=./link record sh -c './workload deep 1; cat /proc/$$/maps'
    check_range "${root##*/}: record" 50 150 "$(samples ';main;descend')"
    check "${root##*/}: with its own sampler" grep -qF "${root##*/}$libexec/unspool-sampler.so" out
done

finish

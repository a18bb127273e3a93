#!/bin/bash
# Each way of putting a program on our unwinder, and the tools that it must get on with.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"
need_tool nm readelf

calls() {
    nm -D --defined-only "$1" | sed -n "s/.* T $2//p" | sort
}
libgcc=$(calls "$(gcc -print-file-name=libgcc_s.so.1)" _Unwind_ | sed 's/@.*//' | grep -v Find_FDE)
check_equal "it has libgcc's calls" '' "$(comm -23 <(sort <<<"$libgcc") <(calls "$OURS" _Unwind_))"
check_equal "and nothing else" '' "$(calls "$OURS" '' | grep -Ev '^(_Unwind_|__(de)?register_frame)')"
check_equal "the drop-in has them under both names" "$(calls "$OURS" _Unwind_)" \
    "$(comm -12 <(calls "$DROP_IN_DIR/libunwind.so.8" _Unwind_) \
        <(calls "$DROP_IN_DIR/libunwind.so.8" __libunwind_Unwind_))"
check_equal "libunspool has none" '' "$(calls "$NATIVE_DIR/libunspool.so.0" _Unwind_)"
check_equal "it does not need libgcc or libstdc++" '' "$(readelf -d "$OURS" | grep -E 'libgcc|c\+\+')"

# It has no cleanup, so it names none of the calls itself.
cat >bare.cc <<'END'
__attribute__((noinline)) void raise_it(int value) { if (value) throw value; }
int main(int count, char **)
{
    try {
        raise_it(count);
    } catch (int) {
        return 0;
    }
    return 1;
}
END
compile_cxx -g -O0 -c bare.cc
compile_cxx bare.o -o plain

# throws_on NAME COMMAND...
throws_on() {
    LD_DEBUG=bindings "${@:2}" 2>bound && binds_to "$1" bound
}

check "left alone, it is on libgcc" throws_on libgcc_s ./plain
check "and so under unspool run" throws_on libgcc_s "$BUILDDIR/unspool" run ./plain
check "unspool run --exceptions" \
    throws_on libunspool-exceptions "$BUILDDIR/unspool" run --exceptions sh -c ./plain

# Linked with Debian's libunwind, such a program never loads libgcc.
compile_cxx bare.o -static-libstdc++ -L"$DROP_IN_DIR" -lunwind -Wl,--as-needed -o without-libgcc
check "-static-libstdc++ -lunwind" \
    throws_on libunwind env LD_LIBRARY_PATH="$DROP_IN_DIR" ./without-libgcc
check_equal "without libgcc" '' "$(grep libgcc_s bound)"

if have pkg-config; then
    flags() {
        pkg-config --define-variable=libdir="$NATIVE_DIR" --libs "$@" "$BUILDDIR/unspool-exceptions.pc"
    }
    read -ra shared <<<"$(flags)"
    for linker in bfd gold lld mold; do
        have ld.$linker || { skip_check "linked by $linker" "it is not installed" && continue; }
        compile_cxx -fuse-ld=$linker -Wl,--as-needed bare.o "${shared[@]}" -o linked
        check "linked by $linker" throws_on libunspool-exceptions env LD_LIBRARY_PATH="$NATIVE_DIR" ./linked
    done
    if is_built static; then
        read -ra static <<<"$(flags --static)"
        compile_cxx -static -Wl,--fatal-warnings bare.o "${static[@]}" -o static
        nm static >symbols
        check "linked statically" ./static
        check_match "with our unwinder" ' usp_exceptions_raise$' symbols
        # The linker warns of dlopen, which these scenes do not reach.
        compile_cxx -static -fnon-call-exceptions "$here/mixing.cc" "${static[@]}" -ldl -o mixing 2>warnings
        for scene in passing exiting cancelled once signalled; do
            check "static: $scene" ./mixing $scene
        done
        compile_cxx -O1 -c "$here/harsh.cc"
        compile_cxx -static harsh.o "${static[@]}" -ldl -o harsh 2>warnings
        check "static: starved" ./harsh starved
        check_quiet "static: a first throw makes no system call" ./harsh quiet
        compile_cxx harsh.o "${static[@]/-lunspool-exceptions/-l:libunspool-exceptions.a}" -ldl -o harsh
        check "the archive in a dynamic program" throws_on harsh ./harsh starved
        check_quiet "where a first throw makes no system call" ./harsh quiet
    else
        skip_check "linked statically" "static libraries were not built"
    fi
else
    skip_check "linked by pkg-config's flags" "pkg-config is not installed"
fi

# A throw from code that AddressSanitizer did not see must still clear the frames that it leaves.
cat >sanitized.cc <<'END'
#include <sanitizer/asan_interface.h>
extern "C" void throw_here();
char *volatile left;
__attribute__((noinline)) void hold() { char room[64]; left = room; throw_here(); }
int main()
{
    try { hold(); } catch (int) { return __asan_region_is_poisoned(left - 8, 80) != nullptr; }
    return 1;
}
END
compile_cxx -c -fPIC "$here/plugin.cc"
if compile_cxx -w -fsanitize=address sanitized.cc plugin.o -o sanitized; then
    check "AddressSanitizer" throws_on libunspool-exceptions \
        env ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 \
        "$BUILDDIR/unspool" run --exceptions ./sanitized
else
    skip_check "AddressSanitizer" "it is not installed"
fi

# ---- gdb, whose every error is an exception ----

need_tool gdb
export DEBUGINFOD_URLS=
cat >commands <<'END'
python
for i in range(200):
    for text in ("absent%d" % i, "1/0", "*(int *)%d" % i, "1 +", "(struct s%d *)0" % i, "%d * 2" % i):
        try:
            print(gdb.parse_and_eval(text))
        except gdb.error as error:
            print(error)
end
END
gdb -nx -batch -x commands >theirs 2>&1 || true
if grep -q 'Division by zero' theirs; then
    check "gdb runs on it" throws_on libunspool-exceptions \
        "$BUILDDIR/unspool" run --exceptions sh -c 'gdb -nx -batch -x commands >ours'
    check "and says the same" diff theirs ours
else
    skip_check "gdb runs on it" "gdb has no Python"
fi

may_trace || skip "this machine lets nothing be traced"
gdb -nx -batch -ex "set environment LD_PRELOAD $OURS" -ex 'set startup-with-shell off' \
    -ex 'break 5' -ex run -ex next ./plain >stepped 2>&1 || true
check_match "gdb's next stops where a throw lands" '^6\s+\} catch' stepped
finish

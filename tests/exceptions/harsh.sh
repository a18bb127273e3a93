#!/bin/bash
# Throws under hard conditions: harsh.cc, races.c and shadow.cc.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"
drop_in=(-L"$DROP_IN_DIR" "-Wl,-z,now,-rpath,$DROP_IN_DIR" -lunwind)

compile_cxx -O1 "$here/harsh.cc" -ldl -o harsh
compile_cxx -shared -fPIC "$here/plugin.cc" -o plugin.so
for scene in starved locked-out; do
    CHECK_SECONDS=60 check $scene env LD_PRELOAD="$OURS" ./harsh $scene ./plugin.so
done
check_quiet "a first throw makes no system call" env LD_PRELOAD="$OURS" ./harsh quiet ./plugin.so

compile -c -fexceptions "$here/races.c"
compile_cxx races.o -xc++ - "${drop_in[@]}" -o races <<'END'
extern "C" bool catches(void (*callee)())
{
    try { callee(); } catch (...) { return true; }
    return false;
}
END
check "races" env LD_BIND_NOW=1 ./races

compile_cxx "$here/shadow.cc" "${drop_in[@]}" -o shadow
for scene in thrown signalled resumed; do
    check "a shadow stack: $scene" env LD_BIND_NOW=1 ./shadow $scene
done
finish

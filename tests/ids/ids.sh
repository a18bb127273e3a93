#!/bin/bash
# Stack ids: one for each stack, however they race, and the right names after dlclose.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/ids

for program in table plugins; do
    compile_native -DNATIVE_ONLY -Wl,-z,now "$here/$program.c" -o $program
done
for case in exact signals no-ids no-bytes no-memory arguments; do
    check $case ./table $case
done

for id in none sha1; do
    mkdir $id
    for name in alpha omega; do
        compile -g -shared -fPIC -DNAME=$name "$here/library.c" -Wl,--build-id=$id -o $id/$name.so
    done
    for case in successors rebuilt named replaced disowned; do
        cp --remove-destination $id/*.so .
        touch -d '1 hour ago' omega.so
        check "$case, with build-id $id" ./plugins $case
    done
    cp --remove-destination $id/*.so .
    check "successors, with build-id $id and without the loader's counts" \
        env UNCOUNTED=1 ./plugins successors
done

# Only there does a call push its return address, and can a thread single-step itself.
[[ $MACHINE == x86_64 ]] || finish
check alike ./table alike
compile_native -DNATIVE_ONLY -Wl,-z,now "$here/races.c" -o races
cp --remove-destination sha1/*.so .
check races ./races
finish

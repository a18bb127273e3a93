#!/bin/bash
# unspool record: names come from the file that ran, though its path leads elsewhere.
# shellcheck disable=SC2016
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

find_ways
compile -pthread -o workload "$FIXTURES/workload.c" -ldl
for name in alpha omega; do
    compile -I"$FIXTURES" -Wl,--build-id=none -xc - -o $name <<END
#include "spin.h"
FRAME static int $name(int milliseconds) { return spin(milliseconds); }
int main(int argc, char **argv) { return !$name(atoi(argv[argc - 1])); }
END
    compile -shared -fPIC -Wl,--build-id=none -DNAME=$name -o $name.so "$FIXTURES/plugin.c"
done

for way in preload "${ways[@]}"; do
    record --sampler "$way" -F 200 sh -c 'for n in alpha omega; do rm -f run; cp $n run; ./run 250; done'
    for name in alpha omega; do
        check_range "$way: $name, run from the other's path" 35 65 "$(samples ";main;${name}[; ]")"
    done
    # With the recorder stopped, the first is gone before it can be read. A tracer would then take
    # no sample, and might be stopped while it holds the shell.
    if [[ $way != ptrace ]]; then
        record --sampler "$way" -F 100 sh -c \
            'kill -STOP $PPID; cp alpha run; ./run 80; cp omega run; kill -CONT $PPID'
        check_equal "$way: a program that was overwritten gets no wrong names" 0 "$(samples omega)"
        check_match "$way: and is reported" 'no names for .*run: it was replaced' err
    fi

    for flags in -Urm -Urmpf; do
        if ! unshare $flags true 2>/dev/null; then
            skip_check "unshare $flags" "namespaces are not allowed here"
            continue
        fi
        mkdir -p inside
        record --sampler "$way" -F 200 unshare $flags \
            sh -c 'mount -t tmpfs none inside && cp alpha inside && exec inside/alpha 250'
        check_range "$way: a program that only unshare $flags sees" 35 65 "$(samples ';main;alpha[; ]')"
    done
    # The new /tmp might hide the library that is to be preloaded.
    if [[ $way != preload ]] && unshare -Urmpf true 2>/dev/null; then
        record --sampler "$way" -F 200 unshare -Urmpf sh -c \
            'exec 3<workload && mount -t tmpfs none /tmp && exec /dev/fd/3 generated'
        check_range "$way: generated code in a container" 5 52 "$(samples ';jitted loop ')"
    fi
done

cp alpha.so plugin.so
record sh -c './workload plugin ./plugin.so; cp omega.so plugin.so; ./workload plugin ./plugin.so'
for name in alpha omega; do
    check_range "$name, loaded from the other's path" 150 250 "$(samples ";plugin_entry;${name}[; ]")"
done
finish

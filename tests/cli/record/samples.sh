#!/bin/bash
# unspool record: the samples are the right stacks, in the right numbers, with the right names.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

compile -pthread -o workload "$FIXTURES/workload.c" -ldl

record ./workload clock
check_range "totals hold above the tick rate" 450 550 "$(samples .)"
check_range "the loop is in the vDSO" 100 550 "$(samples 'gettimeofday|vdso')"
check_equal "every sample in the PLT and the vDSO has all its callers" "" \
    "$(grep -E 'gettimeofday|vdso' folded | grep -Ev '^_start;.*;main;first;(second;third;|[^s].*vdso)')"
check_equal "nothing is incomplete" 0 "$(samples incomplete)"

record -F 50 ./workload clock
check_range "totals hold below the tick rate" 22 28 "$(samples .)"

record ./workload ratio
check_range "the heavy thread has three parts" 540 660 "$(samples ';heavy[; ]')"
check_range "the light thread has one" 160 240 "$(samples ';light[; ]')"
check_equal "threads end at their roots" 0 "$(samples incomplete)"
check_match "the hottest function is listed first" '^ +[0-9.]+% +[0-9.]+%  heavy$' <(sed -n 2p err)

record -F 200 ./workload brief
check_range "threads shorter than a period get their share, in percent" 60 125 \
    $((5 * 100 * $(samples ';brief[; ]') / $(cat out)))

record ./workload deep 10000
check_range "a stack of 10,000 frames is whole" 60 140 "$(samples '^_start;.*;main;descend;')"
check_equal "and has every frame" 10000 \
    "$(awk '{ print gsub(/descend/, "") }' folded | sort -n | tail -n 1)"
record ./workload deep 20000
check_range "a deeper one is marked" 60 140 "$(samples '^\[incomplete\];descend;')"
check_match "and explained" 'deeper than 16384 frames' err

record ./workload handler
check_range "a signal's trampoline has its own name" 60 140 "$(samples ';main;.*;restorer;handler[; ]')"

flood=$((1000 + 50 * $(nproc)))
record ./workload flood $flood
dropped=$(sed -n 's/.* \([0-9]*\) samples were dropped.*/\1/p' err)
check_range "dropped samples are reported" 1 $flood "${dropped:-0}"
check_range "and complete the total" $((flood - 100)) $((flood + 100)) $((dropped + $(samples .)))

for id in sha1 none; do
    for name in alpha omega; do
        compile -shared -fPIC -Wl,--build-id=$id -DNAME=$name -o $name.so "$FIXTURES/plugin.c"
    done
    record ./workload plugins ./alpha.so "$PWD/omega.so" 2>/dev/null
    check_equal "one library takes the place of another" "same address" "$(cat out)"
    for name in alpha omega; do
        check_range "unloaded, $name keeps its name (build-id: $id)" 150 250 \
            "$(samples "^_start;.*;plugin_entry;${name}[; ]")"
    done
done

record ./workload memfd alpha.so
check_range "a library without a path is named" 150 250 "$(samples ';plugin_entry;alpha[; ]')"

record ./workload generated memfd
rm -f "$(cat out)"
check_range "generated code in a memfd is named" 150 250 "$(samples ';generated;jitted loop ')"
record ./workload generated
at_exit "rm -f $(cat out)"
check_range "generated code is named by its perf map" 150 250 "$(samples ';generated;jitted loop ')"

compile -shared -fPIC -pthread -DAT_START=100 -o early.so "$FIXTURES/plugin.c"
echo 'int main(void) { return 0; }' >zero.c
compile -o early zero.c -Wl,--no-as-needed ./early.so
record ./early
check_range "a thread that a library's constructor starts" 60 140 "$(samples ';plugin_work[; ]')"

# check_whole NAME COMMAND...
check_whole() {
    if ! have "$2"; then
        skip_check "$1" "$2 is not installed"
        return
    fi
    record "${@:2}"
    check_range "$1 is sampled" 50 100000 "$(samples .)"
    # One signal in a run this short is already more than a thousandth.
    check_range "its stacks that miss the root" 0 1 "$(grep -c incomplete folded)"
}
check_whole python3 /usr/bin/python3 -c '
import json, re
for i in range(30000): re.sub("[0-9]+", "x", json.dumps({"a": [i, i / 7, str(i)]}))'
printf '#include <map>\n#include <string>\nstd::map<int, std::string> m{{1, "a"}};\n' >map.cc
CCACHE_DISABLE=1 check_whole cc1plus g++ -O2 -c map.cc

finish

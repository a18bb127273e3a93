#!/bin/bash
# Weights, inlined functions, nameless code and debug files, in made-up samples of a real program.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../../..}/tests/support/script.sh"
need_tool g++ nm objcopy
grep -q 'define HAVE_CXX_DEMANGLER' "$BUILDDIR/config.h" || skip 'built without libsupc++'
export HOME=$SCRATCH
unspool=$BUILDDIR/unspool
here=$SRCDIR/tests/cli/perf

id='a build-id of thirty-two letters'
hex=$(printf %s "$id" | od -An -tx1 | tr -d ' \n')
cp "$here/details.cc" .
FIXTURE_CC=g++ compile -g -no-pie -Wl,--build-id=0x"$hex" details.cc -o marked
objcopy -w -N 'at_*' marked whole
cp whole program

address_of() {
    nm marked | sed -n "s/^0*\(.*\) . $1\$/\1/p"
}
line_of() {
    grep -n "the line of $1" details.cc | cut -d: -f1
}
weigh=$(address_of at_weigh) first=$(address_of at_first) second=$(address_of at_second)

# record FILE EVENT:PERIOD:ADDRESS...
record() {
    "$BUILDDIR/tests/cli/perf/synthesize" "$PWD/program" "$id" "${@:2}" >"$1"
}
folded() {
    "$unspool" report --format folded "$@" 2>err | sed 's/\[incomplete\];//' | paste -sd'|'
}

record perf.data "1:980:$weigh" "1:10:$first" "1:10:$second"
check_equal 'folded lines count samples; a long build-id fits' 'main 1|shop::plain() 2' "$(folded)"
check_match 'with a warning' 'periods vary.*--weights' err
check_equal '--weights' 'main 980|shop::plain() 20' "$(folded --weights)"
check_equal 'and then without' 0 "$(grep -c 'periods vary' err)"
inlined='main;shop::total(int)_[i];shop::Basket<int>::weigh(int)_[i] 1|shop::plain() 2'
check_equal '--inlines' "$inlined" "$(folded --inlines)"
check_equal 'the last flag wins' 'main 1|shop::plain() 2' "$(folded --inlines --no-inlines)"
check_equal '--programs --threads --short-names' \
    'given;given/5000000;main 1|given;given/5000000;shop::plain 2' \
    "$(folded --programs --threads --short-names)"
check_match '--lines' \
    "^main at .*/details.cc:$(line_of main);.*:$(line_of total)_.*:$(line_of weigh)_.i. 1" \
    <(folded --inlines --lines)
"$unspool" report >tree 2>err
check_match 'the tree has programs' '^100.00% +1000 +0  \+- given$' tree
check_match 'weights, inlines and short names' '^ 98.00% +980 +980 .* shop::Basket::weigh \[inlined\]$' tree
"$unspool" report -o graph.svg 2>err
check_match 'so has the graph' '>shop::Basket&lt;int&gt;::weigh\(int\) \[inlined\] \(980 events, 98.00%' graph.svg
check_match 'with lines' "^/.*/details.cc:$(line_of weigh)</title>.*>shop::Basket::weigh</text>" graph.svg

record two.data "0:5000:$weigh" "1:7:$first"
check_equal 'weights of two events are not added' 'main 5000' "$(folded --weights two.data)"
check_match 'which is said' 'shows only cpu-clock: choose another' err

if grep -q 'define HAVE_ZLIB' "$BUILDDIR/config.h"; then
    touch -d @1000000002 perf.data
    "$unspool" report -o profile.pb 2>err
    "$unspool" report -o profile.pb.gz 2>err
    check '.pb.gz is .pb, gzipped' cmp profile.pb <(gzip -dc profile.pb.gz)
    ln -s /dev/full full.pb.gz
    check_match 'a failed write of it' 'cannot write full.pb.gz: No space' \
        <("$unspool" report -o full.pb.gz 2>&1)
else
    skip_check .pb.gz 'built without zlib'
fi

if [[ -e profile.pb.gz ]] && have go && [[ -x $(go env GOTOOLDIR)/pprof ]]; then
    pprof() { TZ=UTC "$(go env GOTOOLDIR)/pprof" -symbolize=none "$@"; }
    pprof -raw profile.pb.gz >raw
    check_equal 'pprof: period, time and duration' \
        'PeriodType: page-faults count|Period: 333|Time: 2001-09-09 01:46:40 +0000 UTC|Duration: 2s' \
        "$(grep -E '^(Period|Time|Duration)' raw | paste -sd'|')"
    check_match 'pprof: labels' 'program:\[given\] thread:\[given\]' raw
    check_match 'pprof: weights, lines and inlines' \
        "^ +980 98.00% .*::weigh.* /.*/details.cc:$(line_of weigh) \(inline\)" <(pprof -top -lines profile.pb.gz)
    "$unspool" report -o two.pb two.data 2>err
    check_match 'pprof: the first event' 'of 5us total' <(pprof -top two.pb)
    check_match 'pprof: the other' 'of 7 total' <(pprof -top -sample_index=page-faults two.pb)
else
    skip_check pprof 'go tool pprof is not installed'
fi

objcopy --strip-all whole program
main=$(address_of main) plain=$(address_of _ZN4shop5plainEv)
grouped=$(printf 'program+0x%s\n' "$main 1" "$plain 2" | sort | paste -sd'|')
check_match 'nameless addresses stay apart' "program\+0x$first 1.program\+0x$second 1" <(folded)
check_equal '--group-nameless' "$grouped" "$(folded --group-nameless)"
check_match 'which the tree does' " 20 +20 .*program\+0x$plain$" <("$unspool" report 2>err)

# ---- debuginfod ----

mkdir -p "served/buildid/$hex" ".cache/debuginfod_client/$hex"
objcopy --only-keep-debug whole debug
cp debug ".cache/debuginfod_client/$hex/debuginfo"
check_equal "debuginfod's cache" "$inlined" \
    "$(unset DEBUGINFOD_CACHE_PATH XDG_CACHE_HOME && folded --inlines)"

[[ -x /usr/bin/python3 ]] || skip 'python3 is not installed'
/usr/bin/python3 -c 'import ctypes; ctypes.CDLL("libdebuginfod.so.1")' 2>/dev/null ||
    skip 'libdebuginfod is not installed'
mkfifo ready
(cd served && exec /usr/bin/python3 "$here/server.py" >../ready 2>>../requests) &
server=$!
at_exit "kill $server"
read -r port <ready
[[ $port =~ ^[0-9]+$ ]] || { fail "the server gave no port"; finish; }
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:$port

afresh() {
    rm -rf "$DEBUGINFOD_CACHE_PATH"
    : >requests
}
check_equal 'a server that lacks the file' "$grouped" "$(folded --group-nameless --inlines)"
check_equal 'is asked once, and draws no warning' '1 0' "$(grep -c GET requests) $(grep -c fetch err)"
cp debug "served/buildid/$hex/debuginfo"
afresh
check_equal 'names are fetched' 'main 1|shop::plain() 2' "$(folded)"
afresh
check_equal 'and inlined functions' "$inlined" "$(folded --inlines)"
afresh
check_match 'by lookup too' 'weigh.*inlined' <("$unspool" lookup program "$weigh")
afresh
cp whole program
folded --inlines >/dev/null
check_equal 'what is here is not asked for' '' "$(<requests)"
objcopy --strip-all whole program

cp debug twin
if have dwz && dwz -m shared -M /absent/shared debug twin; then
    part=served/buildid/$(readelf -n shared | sed -n 's/.*Build ID: //p')
    mkdir "$part"
    cp shared "$part/debuginfo"
    cp debug "served/buildid/$hex/debuginfo"
    afresh
    check_equal "dwz's shared file is fetched" "$inlined" "$(folded --inlines)"
else
    skip_check "dwz's shared file" 'dwz is not installed, or cannot read this DWARF'
fi

if grep -aq __asan_init "$BUILDDIR/.libs/unspool-sampler.so"; then
    skip_check 'interrupting record' 'the sampler is built with AddressSanitizer'
else
    compile -xc - -s -Wl,--build-id -o busy <<'END'
#include <time.h>
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}
END
    for signal in INT TERM; do
        afresh
        rm -f served/stalled busy.folded
        touch served/stall
        timeout --foreground -s KILL 80 "$unspool" record -F 1000 -o busy.folded ./busy 2>err &
        for _ in {1..1200}; do [[ -e served/stalled ]] || sleep 0.05; done
        kill -$signal $!
        check "SIG$signal ends record's wait for a server" wait $!
        check_match 'which is said' 'interrupted: no more debug' err
        check_match 'and the profile is written' 'busy\+0x' busy.folded
        rm served/stall
    done
fi

afresh
kill "$server"
wait "$server" || true
exit_commands=()
check_equal 'a server that is down' "$grouped" "$(folded --group-nameless)"
check_match 'is named as the cause' 'cannot fetch .*program: .*DEBUGINFOD_URLS' err
finish

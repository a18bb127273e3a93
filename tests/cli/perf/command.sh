#!/bin/bash
# The command line, bad input and output files of `unspool report`, on made-up recordings.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../../..}/tests/support/script.sh"
unspool=$BUILDDIR/unspool
synthesize=$BUILDDIR/tests/cli/perf/synthesize
exec </dev/null

# refused LABEL STATUS PATTERN ARGUMENT...: one line on stderr, with a remedy, and nothing else.
refused() {
    local label=$1 expected=$2 pattern=$3 status=0
    shift 3
    "$unspool" "$@" >out 2>err || status=$?
    check_equal "$label: status, lines, output" "$expected 1 0" \
        "$status $(wc -l <err) $(wc -c <out)"
    check_match "$label: message" "^unspool: .*$pattern.*; ." err
}

folded() {
    "$unspool" report --format folded "$@" 2>err
}

for kind in plain many mixed foreign 32-bit no-samples; do
    "$synthesize" "$kind" file >"$kind.data"
done
a='a\x1b[1m'
plain="[incomplete];$a+0x21;$a+0x0 1"$'\n'"[incomplete];$a+0x21;$a+0x1 1"

# ---- Command line ----

check_match version '^unspool [0-9]+\.[0-9]+' <("$unspool" --version)
"$unspool" --help >help
for command in $(sed -nE 's/^  ([a-z]+) .*/\1/p' help) report; do
    check_match "$command --help" "^Usage: unspool $command" <("$unspool" "$command" --help)
    check_match "$command -h" "^Usage: unspool $command" <("$unspool" "$command" -h)
    for option in $("$unspool" help "$command" | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p'); do
        check_match "the manual page has $option" "${option//-/\\\\-}" "$SRCDIR/docs/unspool.1"
        check_match "the guide has $option" "$option" "$SRCDIR/docs/command.md"
    done
done
refused 'no command' 2 'no command'
refused 'unknown command' 2 "'frob'" frob
refused 'unknown option' 2 "'--frob'" report --frob
refused 'missing value' 2 "'-o' needs" report -o
refused 'unknown format' 2 "'gif'" report --format gif
refused 'unknown order' 2 "'up'" report --order up
refused 'two recordings' 2 "'b'" report a b

check_equal folded "$plain" "$(folded plain.data)"
check_match summary '2 samples, 0 \(0.0%\) reached the root' err
check_match 'summary: why, and the remedy' '2 \(100.0%\) are frame-pointer .*--call-graph dwarf' err
check_match 'summary: the missing file' '/absent/a\\x1b\[1m \(in 2 samples\).*--symfs' err
check_equal 'callee order' "$a+0x0;$a+0x21;[incomplete] 1" \
    "$(folded --order callee plain.data | sed -n 1p)"
check_equal 'standard input' "$plain" "$("$synthesize" plain pipe | folded -)"
check_equal 'a pipe, with no perf.data' "$plain" "$("$synthesize" plain pipe | folded)"
cp plain.data perf.data
check_match 'the default is a tree of perf.data' '^100.00% +2 +0  \+- \[incomplete\]$' \
    <("$unspool" report 2>err)
folded mixed.data >out
check_match 'summary: lost records' 'lost 9 records' err
check_match 'summary: events' '2 \(66.6%\) page-faults' err
check_match 'summary: kernel names' 'kernel frames have no names' err
check_equal 'one event' 2 "$(folded --event page-faults mixed.data | sed 's/.* //')"

if have script; then
    script -qec "'$unspool' report -o out.txt many.data" typescript >out
    check_match 'progress on a terminal' 'unspool: [0-9]+ samples, [0-9]+%' typescript
else
    skip_check 'progress on a terminal' 'script is not installed'
fi
folded many.data >many.expected
check_equal 'no progress elsewhere' 0 "$(grep -c $'\r' err)"

# ---- Bad input ----

: >empty
head -c 50 plain.data >stub
printf '2ELIFREP%100s' '' >swapped
mkdir folder
refused 'missing file' 1 'absent: No such file' report absent
refused 'empty file' 1 'empty' report empty
refused 'text file' 1 'not a perf recording' report help
refused 'program' 1 'ELF' report /bin/sh
refused 'directory' 1 'directory' report folder
refused 'cut-off header' 1 'header' report stub
refused 'big-endian' 1 'big-endian' report swapped
refused 'foreign' 1 'riscv64' report foreign.data
refused '32-bit' 1 '32-bit' report 32-bit.data
refused 'no samples' 1 'no samples' report no-samples.data
refused 'unknown event' 1 "'page'" report --event page mixed.data
refused 'missing symfs' 1 'absent is not a directory' report --symfs absent
head -c 100000 many.data >cut.data
check 'a cut-off file gives samples' test "$(folded cut.data | wc -l)" -gt 1000
check_match 'and a warning' 'warning: cut.data: .*cut off' err

# ---- Output files ----

"$unspool" report -o by-ending.folded 2>err
check_equal 'format by ending' "$plain" "$(<by-ending.folded)"
"$unspool" report -o graph.svg 2>err
check_match 'svg by ending' '<svg' graph.svg
"$unspool" report -o profile.pb 2>err
check_equal 'pprof by ending' "$("$unspool" report --format pprof 2>err | cksum)" \
    "$(cksum <profile.pb)"
folded -o forced.svg
check_equal '--format beats the ending' "$plain" "$(<forced.svg)"
check_equal 'mode of a new file' 640 "$(umask 027 && folded -o new && stat -c %a new)"

mkdir place
echo good >place/old
chmod 604 place/old
refused 'bad input with -o' 1 'not a perf' report -o place/old help
status=0
(ulimit -f 8 && exec "$unspool" report -o place/old many.data) 2>err || status=$?
check_match 'a failed write is reported' 'cannot write place/old: File too large' err
check_equal 'and leaves the good file alone' '1 good old' "$status $(<place/old) $(ls -A place)"
ln -s place/old link
folded -o link
check_equal 'a link is followed, and the mode kept' "place/old 604 $plain" \
    "$(readlink link) $(stat -c %a place/old) $(<place/old)"
ln -s fresh place/dangling
folded -o place/dangling
check_equal 'a dangling link' "$plain" "$(<place/fresh)"
ln -s loop loop
refused 'a loop of links' 1 'cannot write loop' report -o loop
refused 'a missing directory' 1 'cannot write absent/x' report -o absent/x
refused 'a directory as output' 1 'Is a directory' report -o place
refused 'the input as output' 1 'recording itself' report -o ./perf.data
if [[ -c /dev/full ]]; then
    refused 'a full device' 1 'No space' report -o /dev/full
else
    skip_check 'a full device' 'there is no /dev/full'
fi

echo first >log
folded -o /dev/stdout >>log
check_equal '/dev/stdout is appended to' "first"$'\n'"$plain" "$(<log)"
mkfifo fifo
timeout 60 cat fifo >from-fifo &
folded -o fifo
wait $!
check_equal 'a FIFO stays one' "fifo $plain" "$(stat -c %F fifo) $(<from-fifo)"

# ---- Memory ----

# 128 MiB of records in 40 MiB of data segment.
within_limit() {
    (ulimit -d 40000 && folded "$1") | awk '{ sum += $NF } END { print NR, sum }'
}

check_equal 'a long pipe, with no room on disk' '16 16384' \
    "$("$synthesize" large pipe | TMPDIR=absent within_limit -)"
check_equal 'a long pipe without rounds' '16 16384' \
    "$("$synthesize" large-without-rounds pipe | tee large.data | TMPDIR=. within_limit -)"
check_equal 'a long file without rounds' '16 16384' "$(TMPDIR=absent within_limit large.data)"
check_equal 'a file too large to map' 16 "$(ulimit -v 100000 && folded large.data | wc -l)"
TMPDIR=absent refused 'no room for waiting records' 1 'cannot keep records in absent' \
    report <(cat large.data)
finish

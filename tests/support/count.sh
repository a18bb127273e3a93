#!/bin/bash
# count.sh LOG...: sums the cases in the logs of `make check`, and lists what was skipped.
awk '
    FNR == 1 { name = FILENAME; sub(/\.log$/, "", name); failed_here = counted = 0 }
    /^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/ {
        passed += $1; failed += $3; skipped += $5; failed_here += $3; counted = 1
    }
    /^\[       OK \]/ { passed++; counted = 1 }
    /^\[  FAILED  \] .*[0-9]+ test\(s\), listed below/ { failed += $(NF - 3); failed_here = 1 }
    /^\[  SKIPPED \] .*[0-9]+ test\(s\), listed below/ {
        skipped += $(NF - 3); counted = 1; print "skipped in " name ": see " FILENAME
    }
    /^SKIP: / { print "skipped in " name ": " substr($0, 7) }
    # The last line of a log is the verdict on the whole program, which may have died early.
    /^(FAIL|ERROR) .*\(exit status: [0-9]+\)$/ && !failed_here { failed++ }
    /^PASS .*\(exit status: 0\)$/ && !counted { passed++ }
    /^SKIP .*\(exit status: 77\)$/ && !counted { skipped++; print "skipped: " name }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }
' "$@" </dev/null

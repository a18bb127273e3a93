#!/bin/bash
# unspool record: a sample takes none of the program's stacks, and a bounded share of its time.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

# The lazy binder would need more stack than a fiber has.
compile -pthread -Wl,-z,now -o stacks "$FIXTURES/stacks.c"
compile -pthread -Wl,-z,now -DAS_GO -o as-go "$FIXTURES/stacks.c"

# check_case PROGRAM CASE
check_case() {
    check "$*: alone" "$@"
    record "$@"
    check_equal "$*: recorded" 0 "$status$(grep 'not true' err)"
    check_range "$*: whole stacks" 10 200 "$(samples '^[^[].*;work[; ]')"
}
for case in $(./stacks); do
    check_case ./stacks "$case"
done
check_case ./as-go adopted
compile -Wl,-z,now -o pure-go -xc - <<'END'
/* As Go without cgo: the thread pointer is its own before it has a handler of SIGPROF. */
#include <asm/prctl.h>
#include <sys/syscall.h>
__asm__(".section .note.go.buildid, \"a\", @note; .balign 4; .long 4, 4, 4; .ascii \"Go\\0\\0abcd\"; .text");
int main(void)
{
    static long words[2];
    long call = SYS_arch_prctl;
    __asm__ volatile("syscall" : "+a"(call) : "D"(ARCH_SET_FS), "S"(words) : "rcx", "r11", "memory");
    for (volatile int i = 0; i < 30000000; i++)
        continue;
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0));
}
END
record --sampler preload ./pure-go
check_equal "Go without cgo survives" 0 "$status"

# Generated code is sought in every library, which makes its frames dearer still.
echo 'int unused;' >empty.c
compile -shared -fPIC -o empty.so empty.c
for i in {1..100}; do cp empty.so "empty$i.so"; done
compile -pthread -o dear "$FIXTURES/dear.c" -Wl,--no-as-needed ./empty[0-9]*.so
# A brief thread spends some of its time on the way down.
for setting in "one 107" "brief 150"; do
    read -r threads percent <<<"$setting"
    record ./dear "$threads"
    read -r own lost longest <out
    check_range "dear samples, $threads: their share" 0 $((own / 4 + 3 * longest)) "$lost"
    check_range "the deep threads' total" $((own * 70 / 100)) $((own * percent / 100)) \
        $(($(samples .) - $(samples ';shallow[; ]')))
    check_range "the shallow thread's total" 160 240 "$(samples ';shallow[; ]')"
    check_match "the summary says so" 'dear to trace.* [0-9]+ samples reuse' err
done
finish

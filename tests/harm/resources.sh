#!/bin/bash
# What a trace takes from its host, and what it can do without.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/fixtures.sh"

fixture effects.c
check "no malloc, descriptor, errno or signal" ./effects
fixture quiet.c
check "no system call when warm" ./quiet
fixture altstack.c
check "no more stack than is promised" ./altstack
fixture memory.c
check "memory for threads and flushes" ./memory

fixture denied.c
mkdir empty
for denial in mmap proc files process_vm_readv process_vm_readv-kills all; do
    check "right stacks when denied: $denial" ./denied "$denial"
done

compile_both -shared -fPIC -DWORKER "$here/late.c" -o worker.so
compile "$here/late.c" -pthread -ldl -o late
check "loaded by dlopen" ./late
check "loaded by dlopen in another thread" ./late thread
finish

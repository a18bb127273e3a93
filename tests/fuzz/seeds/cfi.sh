#!/bin/bash
# Unwind sections as the compiler and the linker write them, in the layout that cfi.c reads.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cat >"$scratch/code.c" <<'END'
void use(void *);
void leaf(void) {}
void sized(int n) { char bytes[n]; use(bytes); }
void aligned(int n) { _Alignas(64) char bytes[64]; use(bytes); use(__builtin_alloca(n)); }
int early(int *p) { __attribute__((cleanup(use))) int x; if (!p) return 0; use(p); use(p); return *p; }
END

section() {
    objcopy --dump-section "$1=$scratch/$1" "$scratch/code.so" "$scratch/copy"
}

gcc -O2 -shared -fPIC -fexceptions "$scratch/code.c" -o "$scratch/code.so"
section .eh_frame_hdr
section .eh_frame
cat <(printf '\0') "$scratch/.eh_frame" >eh-frame
# The linker puts the two side by side, the second on a multiple of 8.
size=$(stat -c %s "$scratch/.eh_frame_hdr")
start=0x$(objdump -h "$scratch/code.so" | awk '$2 == ".eh_frame_hdr" { print $4 }')
cat <(printf '\2') "$scratch/.eh_frame_hdr" <(head -c $((-(start + size) & 7)) /dev/zero) \
    "$scratch/.eh_frame" >eh-frame-hdr

for flags in -gdwarf-2 '-gdwarf-5 -gdwarf64 -fno-dwarf2-cfi-asm'; do
    # shellcheck disable=SC2086 # several flags
    gcc -O2 -shared -fPIC -fno-asynchronous-unwind-tables $flags "$scratch/code.c" -o "$scratch/code.so"
    section .debug_frame
    cat <(printf '\1') "$scratch/.debug_frame" >"debug-frame${flags%% *}"
done

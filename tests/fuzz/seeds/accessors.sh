#!/bin/bash
# A target stopped in a function that has called itself, with and without a list of generated code.
set -euo pipefail
for list in 0 'list - base'; do
    as -o seed.o <<END
        .set BASE, 0x10000
base:   .short back - base, stack - base, stack - base, hdr - base, $list, 1
        .balign 8
code:   call code
back:   ret
        .balign 8
stack:  .quad 0, BASE + back - base, 0, 0
hdr:    .byte 1, 0x1b, 0x03, 0x3b
        .long cie - ., 1
table:  .long code - hdr, fde - hdr
cie:    .long 20, 0
        .byte 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0
fde:    .long 20, . - cie, code - ., 6
        .byte 0, 0x41, 0x0e, 16, 0x86, 2, 0, 0
        .balign 8
list:   .quad 0, BASE + entry - base
entry:  .quad 0, 0, BASE + code - base, BASE + stack - base, 0, 2, 0
        .quad 0, BASE + hdr - base, 1, BASE + table - base
END
    objcopy -O binary -j .text seed.o "list-${list%% *}"
done
rm seed.o

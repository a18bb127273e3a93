/* The accessor tables, in libunwind.so.8 and the static archive. */
#include <cet.h>

#include "compat/data.h"

ACCESSOR_TABLE _UPT_
ACCESSOR_TABLE _UCD_
REGISTER_OFFSETS

    .section .note.GNU-stack, "", @progbits

/* The accessor tables, in libunwind.so.8 and the static archive. */
#include "compat/data.h"
#include "local/entry.h"

ACCESSOR_TABLE _UPT_
ACCESSOR_TABLE _UCD_
REGISTER_OFFSETS

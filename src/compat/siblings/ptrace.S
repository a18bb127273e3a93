/* libunwind-ptrace.so.0 */
#include "compat/siblings/forward.h"
#include "compat/data.h"

FORWARD _UPT_, create, destroy, ptrauth_insn_mask
FORWARD_ACCESSORS _UPT_
ACCESSOR_TABLE _UPT_
REGISTER_OFFSETS

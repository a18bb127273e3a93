/* libunwind-coredump.so.0 */
#include "compat/siblings/forward.h"
#include "compat/data.h"

FORWARD _UCD_, create, destroy, get_num_threads, select_thread, get_pid, get_cursig
FORWARD _UCD_, add_backing_file_at_segment, add_backing_file_at_vaddr, get_mapinfo, get_threadinfo
FORWARD_ACCESSORS _UCD_
ACCESSOR_TABLE _UCD_

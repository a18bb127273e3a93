/* The few primitives that need the instructions of the machine that we run on. Each machine's file
 * also says:
 *
 *   HOST_IS_LINKED       whether it is `is_linked`, as struct arch has it
 *   HOST_HAS_TAGS        whether its processors may check the tags of memory
 *   HOST_SAVED_REGISTERS how many registers a call preserves, HOST_SAVED_VECTORS of them vectors
 *   HOST_BLOCK_IS_BELOW  whether libc keeps its record of a thread under the thread pointer
 *   host_page_bytes      the unit in which this kernel maps memory
 *   host_code_mask       the bits of a return address that are neither a signature nor a tag
 *   host_untagged        a pointer to data, as any system call takes it
 *   host_ticks           a counter that moves quickly */
#pragma once

/* The smallest page of any machine: memory is readable or not in such steps, or in larger ones. */
enum { PAGE_BYTES = 4096 };

/* Each larger size is four times the one before. */
enum { PAGE_BYTES_MAX = 64 << 10 };

#if defined(__x86_64__)
#include "common/host_x86_64.h"
#elif defined(__aarch64__)
#include "common/host_aarch64.h"
#else
#error "unspool does not run on this machine"
#endif

/* Inside the library an end reason doubles as a status, with zero for "carry on". */
#pragma once
#include <unspool.h>

#define END_NONE ((enum unspool_end)0)

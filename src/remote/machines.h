/* The machines whose address spaces can be read. */
#pragma once
#include "walk/arch.h"

/* By ELF's number; null if it is none of them. */
const struct arch *usp_machine(unsigned machine);

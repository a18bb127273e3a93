/* This process's list of generated code. */
#pragma once
#include "compat/client/dyn_info.h"

uint64_t usp_registered_list(void);

/* Finds the UNW_INFO_FORMAT_DYNAMIC entry that holds `address`. Safe anywhere. */
bool usp_registered_procedure(uint64_t address, struct dyn_info *dynamic);

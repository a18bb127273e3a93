/* What `unspool record` says at the end: what is hot, what is missing, and how to get it. */
#pragma once
#include "cli/record/session.h"

/* `destination` names the file, which was left alone unless `is_written`. */
void print_session(struct session *session, const char *destination, bool is_written);

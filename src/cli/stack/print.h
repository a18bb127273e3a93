/* The threads' stacks on standard output. */
#pragma once
#include "cli/stack/frame.h"

void print_text(const struct namer *namer, const struct threads *threads, bool folds);
void print_json(const struct namer *namer, const struct threads *threads);

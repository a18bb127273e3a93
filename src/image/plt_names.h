/* Names PLT stubs after the relocations that fill their GOT slots. */
#pragma once
#include "elf/dynamic.h"
#include "elf/plt.h"
#include "image/symbol_index.h"

/* Appends name@plt entries to an index whose symbols are complete, and whose strings start with
 * those of .dynsym. Returns 0 or -ENOMEM. */
int usp_plt_names_add(struct symbol_index *index, const struct elf_file *image,
                      const struct elf_dynamic *dynamic, const struct plt_format *plt);

/* Collecting the names of an ELF image's code. Safe anywhere. */
#pragma once
#include "elf/plt.h"
#include "image/debugfile.h"
#include "image/symbol_index.h"

/* Indexes .symtab (of the image, its debug file or its MiniDebugInfo), .dynsym and the PLT. An
 * image without symbols gives an empty index. Returns 0, or an error for which usp_error_may_pass
 * holds, with nothing to free. */
int usp_symbols_load(struct symbol_index *index, const struct elf_file *image,
                     const struct origin *origin, const struct plt_format *plt);

/* Names that libunwind exports but does not declare. They are here so that whatever imports them
 * can be loaded. */
#include <string.h>

#include "compat/exports.h"

EXPORT void UNW_ARCH_OBJ(get_exe_image_path)(char *path);
void UNW_ARCH_OBJ(get_exe_image_path)(char *path)
{
    static const char self[] = "/proc/self/exe";
    memcpy(path, self, sizeof self);
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(get_exe_image_path));

/* These two take structures that are private to each release of libunwind. */
EXPORT int UNW_ARCH_OBJ(get_elf_image)(void);
int UNW_ARCH_OBJ(get_elf_image)(void)
{
    return -UNW_EINVAL;
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(get_elf_image));

EXPORT int UNW_ARCH_OBJ(dwarf_find_unwind_table)(void);
int UNW_ARCH_OBJ(dwarf_find_unwind_table)(void)
{
    return -UNW_EINVAL;
}
EXPORT_BOTH(dwarf_find_unwind_table);

/* Some builds of perf ask for a module's .debug_frame. `found` means that there is none. */
EXPORT int UNW_ARCH_OBJ(dwarf_find_debug_frame)(int found);
int UNW_ARCH_OBJ(dwarf_find_debug_frame)(int found)
{
    return found;
}
EXPORT_BOTH(dwarf_find_debug_frame);

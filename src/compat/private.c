/* Names that libunwind exports but does not declare. They are here so that whatever imports them
 * can be loaded. */
#include <string.h>

#include "compat/exports.h"

EXPORT void _Ux86_64_get_exe_image_path(char *path);
void _Ux86_64_get_exe_image_path(char *path)
{
    static const char self[] = "/proc/self/exe";
    memcpy(path, self, sizeof self);
}
EXPORT_FORWARDED(_Ux86_64_get_exe_image_path);

/* These two take structures that are private to each release of libunwind. */
EXPORT int _Ux86_64_get_elf_image(void);
int _Ux86_64_get_elf_image(void)
{
    return -UNW_EINVAL;
}
EXPORT_FORWARDED(_Ux86_64_get_elf_image);

EXPORT int _Ux86_64_dwarf_find_unwind_table(void);
int _Ux86_64_dwarf_find_unwind_table(void)
{
    return -UNW_EINVAL;
}
EXPORT_BOTH(dwarf_find_unwind_table);

/* Some builds of perf ask for a module's .debug_frame. `found` means that there is none. */
EXPORT int _Ux86_64_dwarf_find_debug_frame(int found);
int _Ux86_64_dwarf_find_debug_frame(int found)
{
    return found;
}
EXPORT_BOTH(dwarf_find_debug_frame);

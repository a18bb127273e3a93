#include "remote/machines.h"

#include "aarch64/arch.h"
#include "x86_64/arch.h"

const struct arch *usp_machine(unsigned machine)
{
    static const struct arch *const known[] = {&arch_x86_64, &arch_aarch64};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i]->machine == machine)
            return known[i];
    return NULL;
}

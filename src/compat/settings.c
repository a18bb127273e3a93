/* Settings of an address space, and the rest of what a client of the local one needs. */
#include "compat/local_finder.h"
#include "compat/self.h"
#include "local/trace.h"

int usp_compat_backtrace2(void **ips, int max, const ucontext_t *context, int flag,
                          const struct caller *caller);
int usp_compat_backtrace2(void **ips, int max, const ucontext_t *context, int flag,
                          const struct caller *caller)
{
    if (!context)
        return usp_local_backtrace(ips, max, caller);
    if (flag != 0 && flag != UNW_INIT_SIGNAL_FRAME)
        return 0;
    return usp_local_trace_context(context, flag, ips, max);
}

unw_accessors_t *unw_get_accessors(unw_addr_space_t space)
{
    if (space == &usp_self_space)
        usp_self_settings.may_be_customised = true;
    return &space->accessors;
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(get_accessors));

void unw_flush_cache(unw_addr_space_t space, unw_word_t start, unw_word_t end)
{
    (void)start, (void)end;
    if (space == &usp_self_space)
        usp_local_flush();
    usp_client_flush(space);
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(flush_cache));

/* The engine's own cache notices unloading, so there is never a reason to turn it off. */
int unw_set_caching_policy(unw_addr_space_t space, unw_caching_policy_t policy)
{
    bool is_caching = policy != UNW_CACHE_NONE;
    if (atomic_exchange(&space->is_caching, is_caching) && !is_caching)
        usp_client_flush(space);
    return 0;
}
EXPORT_BOTH(set_caching_policy);

int unw_set_cache_size(unw_addr_space_t space, size_t size, int flag)
{
    (void)space, (void)size;
    return flag ? -UNW_EUNSPEC : 0;
}
EXPORT_BOTH(set_cache_size);

void unw_set_iterate_phdr_function(unw_addr_space_t space, unw_iterate_phdr_func_t function)
{
    if (space != &usp_self_space)
        return;
    usp_self_settings.iterate = function;
    usp_self_settings.may_be_customised = true;
}
EXPORT_BOTH(set_iterate_phdr_function);

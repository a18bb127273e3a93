/* Tables go to the engine, which copies them. The list is kept for the names of procedures, and
 * for debuggers, which read it from outside. */
#include "compat/registered.h"

#include "common/lock.h"
#include "compat/exports.h"
#include "jit/fdes.h"

static unw_dyn_info_list_t list;
static _Atomic size_t length, procedures, cancellations;

uint64_t usp_registered_list(void)
{
    return (uint64_t)&list;
}

EXPORT unw_word_t _U_dyn_info_list_addr(void);
unw_word_t _U_dyn_info_list_addr(void)
{
    return usp_registered_list();
}

void _U_dyn_register(unw_dyn_info_t *info)
{
    struct dyn_info dynamic = usp_dyn_info_decode(info);
    if (dyn_info_is_table(dynamic.format) && dynamic.format != UNW_INFO_FORMAT_REMOTE_TABLE_64)
        usp_jit_add_table(JIT_LIBUNWIND, info, dynamic.table.base, dynamic.table.address,
                          dynamic.table.words);

    usp_lock(LOCK_DYN_INFO);
    info->next = list.first;
    info->prev = NULL;
    if (info->next)
        info->next->prev = info;
    length++;
    procedures += info->format == UNW_INFO_FORMAT_DYNAMIC;
    /* Release: a reader that finds the entry finds its link too. */
    __atomic_store_n(&list.first, info, __ATOMIC_RELEASE);
    list.generation++;
    usp_unlock(LOCK_DYN_INFO);
}

void _U_dyn_cancel(unw_dyn_info_t *info)
{
    usp_lock(LOCK_DYN_INFO);
    unw_dyn_info_t **link = info->prev ? &info->prev->next : &list.first;
    if (*link == info) {
        /* `next` stays, for a reader that is at this entry. */
        __atomic_store_n(link, info->next, __ATOMIC_RELEASE);
        if (info->next)
            info->next->prev = info->prev;
        info->prev = NULL;
        cancellations++;
        /* Release: it is counted before the caller can overwrite the entry. */
        atomic_thread_fence(memory_order_release);
        length--;
        procedures -= info->format == UNW_INFO_FORMAT_DYNAMIC;
        list.generation++;
    }
    usp_unlock(LOCK_DYN_INFO);
    usp_jit_remove(JIT_LIBUNWIND, info);
}

/* An entry may be cancelled and freed at any moment, so each is copied with a check. */
static bool search_list(uint64_t address, struct dyn_info *dynamic)
{
    const unw_dyn_info_t *next = __atomic_load_n(&list.first, __ATOMIC_ACQUIRE);
    unw_dyn_info_t info = {0};
    for (size_t left = procedures ? length : 0; left && next; left--, next = info.next) {
        if (usp_checked_copy(&info, (uint64_t)next, DYN_INFO_BYTES_MIN) != DYN_INFO_BYTES_MIN)
            break;
        if (info.format == UNW_INFO_FORMAT_DYNAMIC && info.start_ip <= address &&
            address < info.end_ip) {
            *dynamic = usp_dyn_info_decode(&info);
            return true;
        }
    }
    return false;
}

/* A cancelled entry may have hidden the rest. The tries are few, as a JIT may never rest. */
bool usp_registered_procedure(uint64_t address, struct dyn_info *dynamic)
{
    for (int tries = 4; tries; tries--) {
        size_t before = cancellations;
        if (search_list(address, dynamic))
            return true;
        /* Pairs with the fence in _U_dyn_cancel: a search that met a reused entry sees the count.
         */
        atomic_thread_fence(memory_order_acquire);
        if (cancellations == before)
            break;
    }
    return false;
}

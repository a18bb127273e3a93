/* libunwind's descriptions of code: tables that a client points to, the target's list of generated
 * code, and the unw_proc_info_t in which an answer travels back through the client. Calls that
 * return int give 0 or a negated unw_error_t. */
#pragma once
#include "compat/client/client.h"

/* Pairs of int64_t, in libunwind after 1.8. */
enum { UNW_INFO_FORMAT_REMOTE_TABLE_64 = 5 };

/* An unw_dyn_info_t in either layout. */
struct dyn_info {
    uint64_t start, end, gp;
    int format;
    union {
        struct {
            uint64_t name, handler;
        } procedure; /* UNW_INFO_FORMAT_DYNAMIC */
        struct {
            uint64_t base, words, address;
        } table;
    };
};

static inline bool dyn_info_is_table(int format)
{
    return format == UNW_INFO_FORMAT_TABLE || format == UNW_INFO_FORMAT_REMOTE_TABLE ||
           format == UNW_INFO_FORMAT_IP_OFFSET || format == UNW_INFO_FORMAT_REMOTE_TABLE_64;
}

/* What an entry of UNW_INFO_FORMAT_DYNAMIC says. */
static inline unw_proc_info_t dyn_info_procedure(const struct dyn_info *dynamic)
{
    return (unw_proc_info_t){.start_ip = dynamic->start,
                             .end_ip = dynamic->end,
                             .handler = dynamic->procedure.handler,
                             .gp = dynamic->gp,
                             .format = UNW_INFO_FORMAT_DYNAMIC};
}

/* As much of an unw_dyn_info_t as every layout has. */
enum { DYN_INFO_BYTES_MIN = 80 };

/* `info` has DYN_INFO_BYTES_MIN bytes; more are read only if its layout has them. */
struct dyn_info usp_dyn_info_decode(const unw_dyn_info_t *info);

/* Finds `ip` in the target's list, and makes the list the client's owner. */
int usp_dyn_info_find(struct client *client, uint64_t ip, struct dyn_info *dynamic);

/* get_proc_name for an entry of UNW_INFO_FORMAT_DYNAMIC. */
int usp_dyn_info_name(struct client *client, const struct dyn_info *dynamic, uint64_t ip,
                      char *name, size_t size, unw_word_t *offset);

/* Answers for find_proc_info from a description, or from an .eh_frame_hdr in a table's place. */
int usp_dyn_info_search(struct client *client, const struct dyn_info *dynamic, uint64_t ip,
                        unw_proc_info_t *info, bool is_for_step);
int usp_dyn_info_search_hdr(struct client *client, const struct dyn_info *range, uint64_t hdr,
                            uint64_t ip, unw_proc_info_t *info, bool is_for_step);

/* Our own accessors need not find their FDEs through the client's memory. */
struct finder {
    /* As in walk_ops. The FDE is left with the client; without one, its spans must not be read. */
    enum unspool_end (*describe)(struct finder *finder, struct client *client, uint64_t address,
                                 struct code_info *info);
    /* A word that tells the module at `address` from others; 0 if nothing there may be cached. */
    uint64_t (*witness)(struct finder *finder, uint64_t address);
    /* The module's global offset table, or 0. */
    uint64_t (*gp)(struct finder *finder, uint64_t address);
    /* A pointer in the target's data, or 0. */
    uint64_t (*pointer)(struct finder *finder, uint64_t address);
};

/* Answers for find_proc_info from a finder, which must outlast the answer. */
int usp_finder_search(struct finder *finder, uint64_t ip, unw_proc_info_t *info, bool is_for_step);

/* For an answer that is meant for a step, `unwind_info_size` holds one of these, plus an owner.
 * The answer owns nothing, so a client may copy, keep or drop it. */
enum {
    ANSWER_FDE = 0x75531000,    /* `unwind_info` is the FDE's address in the target, if any */
    ANSWER_FINDER = 0x75532000, /* it is a struct finder to ask */
    ANSWER_OWNER_MASK = 0xfff,
};

/* From the FDE of an ordinary compiled function straight to a shape. A sample waits for each line
 * of code that it runs, and this has a tenth of those of the parser, the interpreter and the
 * reduction. It answers only where they would give the same, and doubt nothing. */
#include "common/cold.h"
#include "dwarf/opcodes.h"
#include "x86_64/arch.h"
#include "x86_64/guess/landmarks.h"

#define UNUSUAL shape_make(SHAPE_GENERAL, 0)

/* An FDE up to its augmentation data. Its addresses count from the field, as its CIE must say. */
struct __attribute__((packed)) head {
    uint32_t length;
    int32_t cie, start, size;
    uint8_t augmentation_size;
};

/* Whether the CIE is the one that assemblers write for FDEs with so much augmentation data: "zR",
 * or "zPLR" with 4-byte pointers. Both end by setting the CFA to rsp + 8, with the return address
 * under it. */
static ALWAYS_INLINE bool is_usual_cie(struct span cie, unsigned augmentation_size)
{
    const uint64_t ending = 0x0000019008070c1b;
    uint64_t words[4];
    if (cie.size < sizeof words)
        return false;
    memcpy(words, cie.data, sizeof words);
    if (!augmentation_size)
        return words[0] == 0x14 && words[1] == 0x0110780100527a01 && words[2] == ending;
    return augmentation_size == 4 && words[0] == 0x1c && words[1] == 0x780100524c507a01 &&
           (words[2] & 0x670000000067ffff) == 0x0300000000030710 && words[3] == ending;
}

/* The field of a shape's saves for a register, or SAVE_COUNT. A table would be one more page. */
static ALWAYS_INLINE unsigned field_of(unsigned reg)
{
    _Static_assert(SAVE_FP == 0 && SAVE_RBX == 1 && SAVE_R12 == 2 && SAVE_COUNT == 6, "as below");
    return reg > UNSPOOL_R15 ? SAVE_COUNT : 0x5432666660661666 >> 4 * reg & 15;
}

/* The rules that are followed. */
struct rules {
    uint64_t saves; /* as in a shape */
    uint32_t cfa_reg, cfa_offset;
};

/* Takes a LEB128 of up to two bytes from `bytes`. A longer one moves *at beyond any program. */
static ALWAYS_INLINE uint32_t take_uleb(uint32_t bytes, size_t *at)
{
    uint32_t more = bytes >> 7 & 1;
    *at += 1 + more + ((size_t)(more & bytes >> 15) << 32);
    return (bytes & 0x7f) | (bytes >> 1 & 0x3f80 & -more);
}

/* Applies an instruction that does not advance. `bytes` has those after the opcode. */
static ALWAYS_INLINE bool apply(uint8_t opcode, uint32_t bytes, size_t *at, struct rules *rules,
                                struct rules *remembered)
{
    if (opcode == DW_CFA_def_cfa_offset) {
        rules->cfa_offset = take_uleb(bytes, at);
    } else if (opcode >= DW_CFA_offset) {
        unsigned field = field_of(opcode % 0x40), is_saved = opcode < DW_CFA_restore;
        unsigned depth = ((uint8_t)bytes - 1) & -is_saved;
        if (unlikely(field == SAVE_COUNT || depth < is_saved || depth > SAVE_DEPTH_MAX))
            return false;
        rules->saves = (rules->saves & ~shape_saving(field, 7)) | shape_saving(field, depth);
        *at += is_saved;
    } else if (opcode == DW_CFA_remember_state && !remembered->cfa_reg) {
        *remembered = *rules;
    } else if (opcode == DW_CFA_restore_state && remembered->cfa_reg) {
        *rules = *remembered;
        remembered->cfa_reg = 0;
    } else if (opcode == DW_CFA_def_cfa_register || opcode == DW_CFA_def_cfa) {
        rules->cfa_reg = (uint8_t)bytes;
        ++*at;
        if (opcode == DW_CFA_def_cfa)
            rules->cfa_offset = take_uleb(bytes >> 8, at);
        return rules->cfa_reg == UNSPOOL_RSP || rules->cfa_reg == UNSPOOL_RBP;
    } else if (opcode == DW_CFA_GNU_args_size) {
        take_uleb(bytes, at);
    } else {
        return opcode == DW_CFA_nop;
    }
    return true;
}

MISS_PATH shape_t usp_x86_64_usual_shape(struct walk *walk, const struct span *section,
                                         uint64_t fde_address, uint64_t pc, bool is_exact)
{
    struct span fde = span_from(*section, fde_address);
    struct head head;
    uint32_t bytes;
    if (fde.size < sizeof head)
        return UNUSUAL;
    memcpy(&head, fde.data, sizeof head);
    size_t at = sizeof head + head.augmentation_size, end = head.length + sizeof head.length;
    uint64_t start = fde_address + offsetof(struct head, start) + head.start;
    uint64_t wanted = pc - !is_exact - start;
    if (end + sizeof bytes > fde.size || head.cie <= 0 || !head.start || head.size < 0 ||
        wanted >= (uint64_t)head.size ||
        !is_usual_cie(span_from(*section, fde_address + offsetof(struct head, cie) - head.cie),
                      head.augmentation_size))
        return UNUSUAL;

    struct rules rules = {0, UNSPOOL_RSP, 8}, remembered = {0};
    uint64_t row_start = 0, row_end = head.size;
    uint8_t any_opcode = 0;
    while (at < end) {
        memcpy(&bytes, fde.data + at++, sizeof bytes);
        uint8_t opcode = (uint8_t)bytes;
        uint64_t next = row_start + opcode % 0x40;
        any_opcode |= opcode;
        if (opcode == DW_CFA_advance_loc1 || opcode == DW_CFA_advance_loc2) {
            next = row_start + (bytes >> 8 & (opcode == DW_CFA_advance_loc1 ? 0xff : 0xffff));
            at += opcode - 1;
        } else if (opcode / 0x40 != DW_CFA_advance_loc / 0x40) {
            if (unlikely(!apply(opcode, bytes >> 8, &at, &rules, &remembered)))
                return UNUSUAL;
            continue;
        }
        if (next > wanted) {
            row_end = MIN(next, row_end);
            break;
        }
        row_start = next;
    }

    if (at > end || rules.cfa_offset < 8)
        return UNUSUAL;
    if (!any_opcode)
        return is_exact &&
                       usp_x86_64_is_true_leaf(walk, (struct extent){start, start + head.size}, pc)
                   ? arch_x86_64.leaf
                   : UNUSUAL;
    /* A row like a return thunk's is doubted. A return address that ends one may be planted. */
    if (is_exact
            ? row_end - row_start == THUNK_DROP_BYTES + 1 && rules.cfa_offset == 16
            : row_end == wanted + 1 || 8 * shape_depth(rules.saves, SAVE_FP) + 8 > rules.cfa_offset)
        return UNUSUAL;
    return shape_make(rules.cfa_reg == UNSPOOL_RSP ? SHAPE_SP : SHAPE_FP, rules.cfa_offset - 8) |
           rules.saves;
}

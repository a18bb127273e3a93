/* Guesses at arbitrary machine code: they must end, read little, and keep arch.h's promises. */
#include <stdlib.h>

#include "aarch64/arch.h"
#include "x86_64/arch.h"

enum { BASE = 0x10000, PLACES = 8, READS_MAX = 400 };

static struct span text;
static int reads;

static size_t read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    (void)walk;
    struct span rest = span_from(text, address);
    size = MIN(size, rest.size);
    if (size)
        memcpy(buffer, rest.data, size);
    if (++reads > READS_MAX)
        abort();
    return size;
}

static void guess(struct walk *walk, const struct code_info *info, uint64_t pc, bool is_exact)
{
    reads = 0;
    shape_t shape = usp_x86_64_guess(walk, info, pc, is_exact);
    enum shape_kind kind = shape_kind(shape);
    bool is_based = kind == SHAPE_SP || kind == SHAPE_FP;
    if (shape_owner(shape) || (kind == SHAPE_END) == !!(shape & SHAPE_GUESSED) ||
        (is_based && (shape_offset(shape) % 8 || shape_offset(shape) > INT32_MAX ||
                      shape_depth(shape, SAVE_FP) * 8 > shape_offset(shape))))
        abort();
}

/* Signal frames and PLTs are known exactly, so they are no guesses. */
static void guess_aarch64(struct walk *walk, const struct code_info *info, uint64_t pc,
                          bool is_exact)
{
    reads = 0;
    shape_t shape = usp_aarch64_guess(walk, info, pc, is_exact);
    enum shape_kind kind = shape_kind(shape);
    if (shape_owner(shape) || kind == SHAPE_GENERAL || (kind == SHAPE_LEAF && !is_exact) ||
        (kind <= SHAPE_FP &&
         (!(shape & SHAPE_GUESSED) || shape_depth(shape, SAVE_FP) * 8 > shape_slot(shape, true))))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct walk_ops ops = {.read_code = read_code};
    struct walk walk = {.ops = &ops};
    text = (struct span){data, size, BASE};
    for (size_t i = 0; i <= PLACES; i++) {
        struct code_info info = {.place = i % 4 ? CODE_MODULE : CODE_UNKNOWN, .entry = BASE};
        guess(&walk, &info, BASE + size * i / PLACES, false);
        guess(&walk, &info, BASE + size * i / PLACES, true);
        guess_aarch64(&walk, &info, BASE + size * i / PLACES / 4 * 4, false);
        guess_aarch64(&walk, &info, BASE + size * i / PLACES / 4 * 4, true);
    }
    return 0;
}

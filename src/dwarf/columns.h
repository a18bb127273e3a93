/* The registers whose rules a row keeps. Their DWARF numbers are sparse, so the high ones are
 * folded in behind the low. Rules for any other, such as flags, are parsed and dropped. */
#pragma once
#include "common/host.h"

enum {
    COLUMNS_FEW = 17, /* enough for some machines, which then pay for no more */
    COLUMN_VECTOR_LENGTH = 33,
    COLUMN_VECTORS, /* those that calls preserve; no stack depends on them, but a resumed frame does
                     */
    VECTOR_COLUMNS = HOST_SAVED_VECTORS,
    DWARF_COLUMNS = COLUMN_VECTORS + VECTOR_COLUMNS,
};

enum { NUMBER_VECTOR_LENGTH = 46, NUMBER_VECTORS = 72 };

/* DWARF_COLUMNS if the register has none. */
static inline unsigned dwarf_column(uint64_t number)
{
    if (likely(number < COLUMN_VECTOR_LENGTH))
        return number;
    if (number == NUMBER_VECTOR_LENGTH)
        return COLUMN_VECTOR_LENGTH;
    /* NOLINTNEXTLINE(misc-redundant-expression): some hosts have no such columns */
    bool is_vector = number >= NUMBER_VECTORS && number < NUMBER_VECTORS + VECTOR_COLUMNS;
    return is_vector ? number - NUMBER_VECTORS + COLUMN_VECTORS : DWARF_COLUMNS;
}

static inline unsigned dwarf_number(unsigned column)
{
    if (column < COLUMN_VECTOR_LENGTH)
        return column;
    return column == COLUMN_VECTOR_LENGTH ? NUMBER_VECTOR_LENGTH
                                          : NUMBER_VECTORS + column - COLUMN_VECTORS;
}

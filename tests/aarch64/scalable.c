/* Work for the oracle: frames whose size depends on the length of SVE's vectors. */
#include "exact/oracle.h"

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

static FRAME void take(svint64_t *vector)
{
    KEEP(vector);
}

static FRAME long holds_vectors(long n)
{
    svint64_t first = svdup_s64(n), second = svindex_s64(n, 2);
    take(&first);
    take(&second);
    return svaddv(svptrue_b64(), svadd_x(svptrue_b64(), first, second));
}

/* One that takes a vector preserves z8 to z23, and so d8 to d15. */
static FRAME svint64_t saves_vectors(svint64_t vector)
{
    return svadd_x(svptrue_b64(), vector, holds_vectors(2));
}

static void scalable(void)
{
    KEEP(svaddv(svptrue_b64(), saves_vectors(svdup_s64(holds_vectors(1)))));
}

const struct work works[] = {{"scalable", scalable, false}, {0}};
#endif

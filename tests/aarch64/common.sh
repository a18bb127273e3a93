# shellcheck shell=bash
# shellcheck source=tests/support/script.sh
. "$(dirname "${BASH_SOURCE[0]}")/../support/script.sh"
here=$SRCDIR/tests/aarch64
export here

# cmocka's own lines would be counted as cases of the script.
indented() {
    timeout 300 "$@" 2>&1 | sed 's/^/    /'
}

# has_feature BIT: of AT_HWCAP.
has_feature() {
    compile -xc - -o feature <<<"#include <sys/auxv.h>
        int main(void) { return !(getauxval(AT_HWCAP) >> $1 & 1); }" && ./feature
}

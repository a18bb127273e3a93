#!/bin/bash
# Rust's names agree with c++filt: those of rustc itself, and of a program in the legacy mangling.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../../support/script.sh"
need_tool rustc c++filt nm
grep -q 'define HAVE_RUST_DEMANGLER' "$BUILDDIR/config.h" || skip 'libiberty is not installed'
root=$(rustc --print sysroot) || skip 'rustc has no toolchain'

# compare LABEL FILE...
compare() {
    { nm -p "${@:2}" && nm -pD "${@:2}"; } 2>/dev/null |
        awk '$3 ~ /^_R|^_ZN.*17h[0-9a-f]+E/ { print $3 }' | sort -u >symbols
    "$BUILDDIR/tests/cli/profile/filter" <symbols >names
    check "$1: $(wc -l <symbols) symbols" test "$(wc -l <symbols)" -gt 50
    check "$1: as c++filt has them" cmp names <(c++filt --no-verbose <symbols)
    check_equal "$1: none stays mangled" '' "$(grep -m 3 '^_[RZ]' names)"
}
compare rustc "$root"/lib/librustc_driver*.so

cat >words.rs <<'END'
fn main() {
    let mut counts = std::collections::BTreeMap::new();
    std::env::args().for_each(|word| *counts.entry(word).or_insert(0u32) += 1);
    println!("{:?}", counts);
}
END
rustc -C opt-level=0 -C codegen-units=4 -C lto=thin words.rs
compare 'a program' words
finish

#!/bin/bash
# What only aarch64 has: features.c and throws.cc.
# shellcheck source=tests/aarch64/common.sh
. "$(dirname "$0")/common.sh"
need_tool gcc g++ readelf
is_built shared || skip "shared libraries were not built"

# The linker keeps the mark only if every object has it.
if readelf -n "$BUILDDIR/src/walk/.libs/step.o" | grep -q BTI; then
    export BUILT_WITH_BTI=1
    check_equal "every object is marked for BTI" '' "$(
        find "$BUILDDIR/src" -path '*/.libs/*.o' | while read -r object; do
            readelf -n "$object" | grep -q BTI || echo "$object"
        done
    )"
fi

for protection in none standard; do
    compile_both -mbranch-protection=$protection "$here/features.c" -lcmocka -o features
    check "features, with -mbranch-protection=$protection" indented ./features
done

[[ -z ${GUEST_ROOT:-} ]] || check "a share of the random call graph" indented "$BUILDDIR/tests/walk/random" 8

# throws: it passes, and the throws are ours.
throws() {
    LD_PRELOAD=$NATIVE_DIR/libunspool-exceptions.so.0 LD_DEBUG=bindings ./throws 2>bound &&
        grep -Eq "to [^ ]*/libunspool-exceptions.* ._Unwind_RaiseException'" bound
}

while read -r compiler line; do
    read -ra flags <<<"$line"
    have "$compiler" || { skip_check "$compiler $line" "it is not installed" && continue; }
    [[ $line != *sve* ]] || has_feature 22 || { skip_check "$line" "the processor has no SVE" && continue; }
    FIXTURE_CC=$compiler compile -c "${flags[@]}" "$here/throws.cc"
    FIXTURE_CC=g++ compile throws.o -o throws
    check "throws, $compiler $line" throws
done <<'END'
g++ -mbranch-protection=standard
g++ -mbranch-protection=pac-ret+b-key -fomit-frame-pointer
g++ -march=armv8.2-a+sve -fomit-frame-pointer
clang++ -mbranch-protection=standard
END
finish

#!/bin/bash
# What each compiler, DWARF version and linker makes, against llvm-symbolizer at every address.
# shellcheck source=tests/lines/common.sh
. "$(dirname "$0")/common.sh"

# variant FLAG...
variant() {
    sample program "$@" && agrees program
}

for flags in -gdwarf-{2,3,4,5} '-gdwarf-5 -gdwarf64' '-gdwarf-4 -ffunction-sections' -flto -g1 -no-pie; do
    # shellcheck disable=SC2086
    check "gcc $flags" variant $flags
done
sample listed
objcopy --remove-section=.debug_aranges listed unlisted
check 'no .debug_aranges' agrees unlisted --like listed
objcopy --remove-section=.debug_aranges listed-other.o
compile listed-sample.o listed-other.o -o partly
check '.debug_aranges for one unit of two' agrees partly --like listed

if have g++; then
    FIXTURE_CC=g++ compile -g -fdebug-types-section "$HERE/sample.cc" -o members
    check 'g++, with type units' agrees members
else
    skip_check g++ 'it is not installed'
fi

if have clang; then
    for flags in -gdwarf-{2,3,4} '-gdwarf-5 -ffunction-sections' '-gdwarf-5 -gdwarf64'; do
        # shellcheck disable=SC2086
        FIXTURE_CC=clang check "clang $flags" variant -Qunused-arguments $flags
    done
    if have ld.lld; then
        FIXTURE_CC=clang check 'clang -flto' variant -Qunused-arguments -flto -fuse-ld=lld
    else
        skip_check 'clang -flto' 'lld is not installed'
    fi
else
    skip_check clang 'it is not installed'
fi

# Other tools are misled here. The truth is the same program, built with a short dead function.
for version in 4 5; do
    flags=("-gdwarf-$version" -ffunction-sections)
    sample short "${flags[@]}"
    sample long "${flags[@]}" -DLONG
    for linker in bfd gold lld mold; do
        if ! have "ld.$linker"; then
            skip_check "$linker" 'it is not installed'
            continue
        fi
        for length in short long; do
            compile -fuse-ld=$linker -Wl,--gc-sections $length-{sample,other}.o -o $length
        done
        check_equal "$linker, DWARF $version: a discarded function does not cover _start" \
            "0x$(address_of long _start | sed 's/^0*//') _start" \
            "$("$UNSPOOL" lookup long "$(address_of long _start)" 2>/dev/null)"
        check "$linker, DWARF $version: nor any other code" agrees long --like short
    done
done

libc=$(gcc -print-file-name=libc.so.6)
id=$(readelf -n "$libc" | awk '/Build ID/ { print $3 }')
if [[ -e /usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug ]]; then
    check "the system's libc" agrees "$libc" --percent 99.9
else
    skip_check "the system's libc" 'its debug file is not installed (libc6-dbg)'
fi

# Neither is installed for the tests: each is larger than all the other tools together.
if have rustc; then
    echo 'fn main() { println!("{}", std::env::args().map(|a| a.len()).sum::<usize>()); }' >sum.rs
    rustc -g -O sum.rs
    check rustc agrees sum --percent 99.9
else
    skip_check rustc 'it is not installed'
fi
if have go; then
    echo 'package main; func main() { println(1) }' >one.go
    GOCACHE=$SCRATCH/cache GOFLAGS='' go build one.go
    check Go agrees one --percent 99.9
else
    skip_check Go 'it is not installed'
fi
finish

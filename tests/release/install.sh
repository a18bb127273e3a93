#!/bin/bash
# What `make install` puts where, that it can be used there, and that `make uninstall` removes it.
# shellcheck source=tests/release/use.sh
. "$(dirname "$0")/use.sh"
ROOT=$PWD/stage

# Files that are not ours, where a careless rule would hit them.
neighbours=("$libdir"/libunwind{.so.8,.so,.a} "$libdir/pkgconfig/libunwind.pc"
    "$includedir/libunwind.h" "$mandir/man3/libunwind.3")
for file in "${neighbours[@]}"; do
    mkdir -p "$ROOT${file%/*}"
    echo theirs >"$ROOT$file"
done

files() {
    (cd "$ROOT" && find . ! -type d | cut -c2- | sort)
}

layout() {
    local name
    printf '%s\n' "${neighbours[@]}" "$bindir/unspool" "$includedir/unspool.h" \
        "$includedir"/unspool/libunwind{,-common,-coredump,-dynamic,-ptrace,-x86_64}.h \
        "$libdir"/libunspool{,-exceptions}.la "$libdir"/pkgconfig/unspool{,-exceptions}.pc \
        "$libdir"/unspool/pkgconfig/libunwind{,-coredump,-generic,-ptrace}.pc \
        "$mandir/man1/unspool.1"
    for name in "$SRCDIR"/docs/man/*.3; do
        echo "$mandir/man3/${name##*/}"
    done
    if is_built shared; then
        printf '%s\n' "$libdir"/libunspool{,-exceptions}.so{,.0} \
            "$libdir/$(readlink "$NATIVE_DIR/libunspool.so.0")" \
            "$libdir/$(readlink "$NATIVE_DIR/libunspool-exceptions.so.0")" \
            "$libdir"/unspool/libunwind{,-x86_64}.so{,.8} "$libdir/unspool/libunwind-generic.so" \
            "$libdir"/unspool/libunwind-{coredump,ptrace}.so{,.0} \
            "$libexecdir"/unspool/unspool-sampler.{so,la}
    fi
    if is_built static; then
        printf '%s\n' "$libdir"/libunspool{,-exceptions}.a \
            "$libdir"/unspool/libunwind{,-coredump,-generic,-ptrace,-x86_64}.a
    fi
}

neighbours_are_intact() {
    local file
    for file in "${neighbours[@]}"; do
        [[ $(<"$ROOT$file") == theirs ]] || return
    done
}

check 'make install' quietly make -C "$BUILDDIR" install DESTDIR="$ROOT"
((failed == 0)) || finish
check 'the layout' diff <(layout | tr -s / | sort) <(files | grep -vF "$docdir/" | tr -s /)
check 'the reference is installed' test -s "$ROOT$docdir/api.md"
check "the system's libunwind is left alone" neighbours_are_intact
check_equal 'links are relative, and lead somewhere' '' "$(find "$ROOT" -lname '/*' -o -xtype l)"
check_equal 'all may read, and only the owner write' '' \
    "$(find "$ROOT" -type f -size +7c \( ! -perm -444 -o -perm /022 \))"
check_equal 'no file names DESTDIR' '' "$(grep -rlF "$ROOT" "$ROOT" || true)"
check_equal 'nothing has a run path' '' \
    "$(find "$ROOT" -type f \( -name '*.so*' -o -name unspool \) -size +7c -exec readelf -d {} + |
        grep -E 'R(UN)?PATH' || true)"

check_linking
check_commands DESTDIR
mv stage 'moved elsewhere'
ROOT="$PWD/moved elsewhere" check_commands moved
mv 'moved elsewhere' stage

check 'make uninstall' quietly make -C "$BUILDDIR" uninstall DESTDIR="$ROOT"
check_equal 'it leaves no file of ours' "$(printf '%s\n' "${neighbours[@]}" | tr -s / | sort)" "$(files)"
check_equal 'and no folder' '' "$(find "$ROOT" -mindepth 1 -type d | cut -c$((${#ROOT} + 1))- |
    grep -Fx -e "$docdir" -e "$libdir/unspool" -e "$libexecdir/unspool" -e "$includedir/unspool" || true)"
check "and the system's libunwind is still there" neighbours_are_intact
finish

#!/bin/bash
# usage: glibc.sh FOLDER [VERSION...]
# Builds everything against the oldest glibc that we support, as a portable package would be, and
# runs the core tests on each version. Their programs are compiled against that version and loaded
# by its loader. FOLDER/VERSION/cc is left behind as a compiler for it.
set -euo pipefail
SRCDIR=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
folder=$(cd "$1" && pwd)
shift
oldest=2.17
(($#)) || set -- $oldest 2.28 2.39
jobs=${JOBS:-$(nproc)}
scripts=(harm/{damage,races,resources} local/{files,warm} jit/traces)

# Debian's libgcc needs a recent glibc; conda-forge's does not. Only programs get a run path, so
# that libraries serve every version.
provide_compiler() {
    local prefix=$folder/$1 root=$folder/$1/x86_64-conda-linux-gnu/sysroot
    [[ ! -x $prefix/cc ]] || return 0
    micromamba create -q -y -p "$prefix" -c conda-forge "sysroot_linux-64=$1" libgcc \
        libgcc-devel_linux-64 >/dev/null
    cp "$prefix"/lib/gcc/*/*/libgcc_eh.a "$prefix/lib"
    cat >"$prefix/cc" <<END
#!/bin/sh
case " \$* " in *' -shared '*) ;; *) set -- "\$@" -Wl,--disable-new-dtags \\
    -Wl,-rpath,'$root/lib64:$prefix/lib',--dynamic-linker='$root/lib64/ld-linux-x86-64.so.2' ;;
esac
exec gcc --sysroot='$root' -B'$root/usr/lib64' -L'$root/usr/lib64' -L'$prefix/lib' \\
    -Wl,-rpath-link,'$root/lib64' "\$@"
END
    chmod +x "$prefix/cc"
}

for version in $oldest "$@"; do
    provide_compiler "$version"
done
export SRCDIR BUILDDIR=$folder/build
mkdir -p "$BUILDDIR"
cd "$BUILDDIR"
[[ -e Makefile ]] || "$SRCDIR/configure" -q --enable-werror CC="$folder/$oldest/cc" \
    CFLAGS=-O2 LDFLAGS=-Wl,-z,defs
make -s -j"$jobs" LIBTOOLFLAGS=--silent >/dev/null

# run_script VERSION SCRIPT: prints one line, or everything if it fails.
run_script() {
    local output
    if output=$(FIXTURE_CC=$folder/$1/cc bash "$SRCDIR/tests/$2.sh" 2>&1); then
        grep '^SKIP' <<<"$output" || true
        echo "glibc $1, $2: ${output##*$'\n'}"
    else
        printf '%s\nglibc %s, %s: FAILED\n' "$output" "$1" "$2"
        return 1
    fi
}
export -f run_script
export folder

status=0
for version; do
    # Other versions' headers may clash with what we declare for want of them.
    [[ $version == "$oldest" ]] || find "$SRCDIR/src" -name '*.c' -print0 |
        xargs -0 -n 20 -P"$jobs" "$folder/$version/cc" -std=gnu11 -fsyntax-only -Wall -Wextra -Werror \
            -D_GNU_SOURCE -I"$SRCDIR/include" -I"$SRCDIR/src" -I. || status=1
    printf '%s\n' "${scripts[@]}" | xargs -n 1 -P"$jobs" bash -c 'run_script "$@"' - "$version" || status=1
done
exit $status

#!/bin/bash
# packages.sh UNSPOOL FOLDER: compares 100,000 addresses each of libc, python3 and libstdc++ with
# llvm-symbolizer, and libc after dwz with eu-addr2line. Debian's debug packages are unpacked in
# FOLDER, not installed, and are left there under the names that the benchmark looks for.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
unspool=$(realpath "$1")
mkdir -p "$2"
cd "$2"

# debug_file ROOT FILE
debug_file() {
    readelf -n "$2" | sed -nE "s|.*Build ID: (..)(.*)|$1/usr/lib/debug/.build-id/\\1/\\2.debug|p"
}

if [[ ! -e python3 ]]; then
    python=$(basename "$(realpath /usr/bin/python3)")
    apt-get -qq download "$python-minimal" "$python-dbg" "libstdc++6-$(gcc -dumpversion)-dbg"
    for package in ./*.deb; do
        dpkg -x "$package" root
        rm "$package"
    done
    ln -sf root/usr/lib/x86_64-linux-gnu/debug/libstdc++.so.6 .
    ln -sf "$(debug_file root "root/usr/bin/$python")" python3
fi
libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
objcopy --decompress-debug-sections "$(debug_file '' "$libc")" libc-dwz
cp libc-dwz libc-twin
dwz -r -m libc-shared libc-dwz libc-twin

status=0
compare() {
    printf '%s: ' "$*"
    /usr/bin/python3 "$here/compare.py" "$unspool" "$@" --percent 99.9 || status=1
}
for file in "$libc" python3 libstdc++.so.6; do
    compare "$file" --count 100000
done
compare libc-dwz --count 100000 --like "$libc"
compare libc-dwz --count 10000 --elfutils
exit $status

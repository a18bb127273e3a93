#!/bin/bash
# emulate.sh FOLDER fetch       unpacks Debian's arm64 packages into FOLDER/root; it installs nothing
# emulate.sh FOLDER COMMAND...  runs it as if on aarch64: gcc and the like make aarch64 code, and qemu
#                               runs that
set -euo pipefail
shopt -s extglob
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
folder=$(cd "$1" && pwd)
root=$folder/root
shift

fetch() {
    local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Debug::NoLocking=1
        -o "Dir::State::Lists=$folder/lists" -o "Dir::State::status=$folder/status"
        -o "Dir::Cache=$folder" -o "APT::Sandbox::User=$(id -un)"
        -o Acquire::Retries=5 -o Acquire::Languages=none) kernel package
    mkdir -p "$folder"/{lists,archives}/partial
    : >"$folder/status"
    apt-get "${apt[@]}" update || true # a source other than Debian may have nothing for arm64
    apt-get "${apt[@]}" install -y --download-only --no-install-recommends busybox-static libstdc++6 \
        libcmocka-dev libunwind-dev linux-perf >/dev/null
    # The kernel alone, without all that would boot it.
    kernel=$(apt-cache "${apt[@]}" -q=0 depends linux-image-cloud-arm64 |
        awk '/Depends: linux-image/ { print $2 }')
    (cd "$folder/archives" && apt-get "${apt[@]}" download "$kernel")
    rm -rf "$root.new"
    mkdir "$root.new"
    for package in "$folder"/archives/*.deb; do
        case ${package##*/} in
        linux-image*) dpkg --fsys-tarfile "$package" | tar -x -C "$root.new" --wildcards './boot/vmlinuz*' ;;
        libperl* | lib[!p]* | libpcre* | libpython3.+([0-9])_* | zlib* | busybox* | linux-perf*)
            dpkg -x "$package" "$root.new"
            ;;
        esac
    done
    rm -rf "$folder"/{lists,archives,*.bin}
    mv "$root.new" "$root"
}

# tool NAME COMMAND...
tool() {
    printf '#!/bin/sh\nexec %s "$@"\n' "${*:2}" >"$folder/tool.$$"
    chmod +x "$folder/tool.$$"
    mv "$folder/tool.$$" "$folder/bin/$1"
}

if [[ $1 == fetch ]]; then
    [[ -d $root ]] || fetch
    exit
fi

mkdir -p "$folder/bin"
libraries=$root/usr/lib/aarch64-linux-gnu
paths="-idirafter '$root/usr/include' -idirafter '$root/usr/include/aarch64-linux-gnu' -B'$libraries'"
paths+=" -B'$root/lib/aarch64-linux-gnu'"
links="-Wl,-rpath-link,'$libraries:$root/lib/aarch64-linux-gnu'"
for name in gcc g++; do
    tool "$name" "aarch64-linux-gnu-$name $paths $links -B'$folder/bin'"
done
for name in clang clang++; do
    ! path=$(command -v $name) || tool "$name" "env PATH='$PATH' '$path' --target=aarch64-linux-gnu -Qunused-arguments $paths $links"
done
for name in ld.lld ld.mold; do
    ! path=$(command -v $name) || ln -sf "$path" "$folder/bin"
done
for name in nm objcopy objdump readelf strip addr2line dwp; do
    tool "$name" "aarch64-linux-gnu-$name"
done
if [[ $here/launch.c -nt $folder/launch.so ]]; then
    gcc -O2 -D_GNU_SOURCE -shared -fPIC "$here/launch.c" -o "$folder/launch.$$" -ldl
    mv "$folder/launch.$$" "$folder/launch.so"
fi
export HOST_PATH=$PATH GUEST_ROOT=$root QEMU_LD_PREFIX=$root QEMU_CPU=${QEMU_CPU:-max,pauth-impdef=on}
PATH=$folder/bin:$PATH LD_PRELOAD=$folder/launch.so exec env "$@"

#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the machine that system.sh boots. `folder` comes from the kernel's arguments.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
cd "${folder:?}" || poweroff -f
export LD_LIBRARY_PATH="$folder/lib" HOME="$folder/out"
unspool=bin/unspool

# step NAME COMMAND...: keeps its output and its status.
step() {
    name=$1
    shift
    echo "$name, at $(cut -d' ' -f1 /proc/uptime) s"
    timeout -s KILL 120 "$@" >"out/$name" 2>&1
    echo $? >"out/$name.status"
}

export BUILT_WITH_BTI=1 # by ./dev
grep -m1 KernelPageSize /proc/self/smaps >out/page
for test in bin/test-*; do
    step "${test#bin/}" "$test"
done
step oracle env STEPS=400 LD_BIND_NOW=1 bin/oracle vdso

mkfifo ready
./target 600000 >ready &
read -r _ <ready
step pid $unspool stack $!
step tracer bin/tracer $!
kill $!

ulimit -c unlimited
./target 600000 abort >/dev/null
mv core* out/core
step core.txt $unspool stack --core out/core

step perf bin/perf record -e cycles:u -c 5000000 --call-graph dwarf,16384 -o out/perf.data ./target 700
step record $unspool record -o out/record.folded -- ./target 2500
step outside $unspool record -o out/outside.folded -- ./static 700

echo BEGIN
tar -cz -C out . | base64
echo END
poweroff -f

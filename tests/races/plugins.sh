# shellcheck shell=bash
# Sourced by the scripts of this folder. The plugins differ in the size of their one frame.
for plugin in plugin:264 other:520 third:776; do
    compile -shared -DFRAME="${plugin#*:}" -DFILLING=%rsi "$SRCDIR/tests/harm/plugin.S" \
        -Wl,--build-id -o "${plugin%:*}.so"
done

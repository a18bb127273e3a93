#!/bin/bash
# The formats of a profile, read back by their real consumers, with names that try to break them.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"
need_tool objcopy readelf

# plugin FILE SYMBOL
plugin() {
    objcopy --redefine-sym "plugin_work=$2" plugin.o renamed.o
    compile -shared -Wl,--build-id -o "$1" renamed.o
}
compile -g -c -fPIC -o plugin.o "$FIXTURES/plugin.c"
plugin markup.so $'</script><script>alert("&")</script>]]>;\n\e\xff'
plugin operator.so _ZltRK1AS1_
compile -pthread -Wl,--build-id -o workload "$FIXTURES/workload.c" -ldl
both=(sh -c './workload plugin ./markup.so && ./workload plugin ./operator.so')

"$UNSPOOL" record -F 1000 "${both[@]}" 2>err
check_match "the default is a flame graph" '^<svg ' unspool.svg
check_match "and the hottest functions" '%  operator<$' err
check_equal "with no control byte" 0 "$(tr -d '\n -~' <err | wc -c)"
check_equal "the graph refers to nothing outside" 0 "$(grep -Ec 'href|src=|url\(' unspool.svg)"

record "${both[@]}"
check_equal "names cannot split a folded stack" 0 "$(grep -Evc '^[^ ].* [0-9]+$' folded)"
check_range "nor a frame" 150 250 "$(samples ';plugin_entry;</script>[^;]*xff[; ]')"
record --order callee ./workload deep 3
check_range "--order callee" 60 140 "$(samples 'descend;descend;descend;main;.*_start ')"
"$UNSPOOL" record -o tree.txt ./workload deep 1 2>err
check_match "a .txt file is a tree" '%.* descend' tree.txt

if [[ -x /usr/bin/python3 ]]; then
    "$UNSPOOL" record -F 1 -o empty.svg true 2>err
    for graph in unspool.svg empty.svg; do
        check "$graph is well-formed XML" /usr/bin/python3 -c \
            'import sys, xml.dom.minidom as dom; dom.parse(sys.argv[1])' $graph
    done
else
    skip_check "well-formed XML" "python3 is not installed"
fi

if have chromium; then
    cp unspool.svg graph.svg
    cp "$FIXTURES/flame-driver.html" .
    flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --allow-file-access-from-files)
    ((EUID != 0)) || flags+=(--no-sandbox)
    # shows FILE TEXT: the browser loads the file, and leaves a `page` that has the text.
    shows() {
        HOME=$PWD timeout 200 chromium "${flags[@]}" --user-data-dir="$PWD/browser" \
            --window-size=1400,900 --dump-dom "file://$PWD/$1" >page 2>browser.log || true
        grep -q "$2" page
    }
    echo '<p>a plain page' >plain.html
    if shows flame-driver.html 'flame graph driver'; then
        sed -n '/<pre/,/<.pre>/p' page >seen
        check_match "a name adds no script" '^scripts: 1$' seen
        check_match "a tall graph scrolls, and is not shrunk" '^fills the window: true$' seen
        check_match "widths follow samples" '^width: [45][0-9]$' seen
        check_match "the root is at the bottom" '^root below: true$' seen
        check_match "hover" '^hover: &lt;/script&gt;.*\([0-9]+ samples, [45][0-9.]+%\) at .*\.[ch]:[0-9]+$' seen
        check_match "zoom" '^zoomed: 100 0 100$' seen
        check_match "zoom out" '^reset: [45][0-9]$' seen
        check_match "search counts nested matches once" '^regex: matched (9.\...|100.00)%$' seen
        check_match "search for text that is no regex" '^text: matched [45][0-9]\.' seen
        check_match "search in vain" '^absent: matched 0.00%$' seen
    elif shows plain.html 'a plain page'; then
        fail "the browser shows a plain page, but not the graph"
    else
        skip_check "the graph in a browser" "chromium does not start: $(tail -n 1 browser.log)"
    fi
else
    skip_check "the graph in a browser" "chromium is not installed"
fi

# Newer releases of Go build pprof on demand, which takes minutes.
if have go && [[ -x $(go env GOTOOLDIR)/pprof ]]; then
    "$UNSPOOL" record -F 1000 -o profile.pb "${both[@]}" 2>err
    count=$(sed -n 's/.*: \([0-9]*\) samples .*/\1/p' err)
    HOME=$PWD go tool pprof -raw profile.pb >raw
    HOME=$PWD go tool pprof -top -unit=ms profile.pb >top
    check_match "pprof: the period" '^Period: 1000000$' raw
    check_match "pprof: the total" "Total samples = ${count}ms" top
    check_match "pprof: the program" '^File: workload$' top
    check_match "pprof: a name" ' operator<' top
    check_match "pprof: callers" '^ +0 .* (9[0-9.]+|100)% +main$' top
    for file in workload markup.so operator.so; do
        id=$(readelf -n $file | sed -n 's/.*Build ID: //p')
        check_match "pprof: the mapping of $file" " $(pwd -P)/$file $id" raw
    done
    # From addresses and mappings alone, pprof must find the source lines in the files.
    HOME=$PWD go tool pprof -symbolize=force:local -files -top profile.pb >top 2>err
    check_match "pprof: addresses agree with the files" '^ *[0-9]+ms +[1-9][0-9][0-9.]*%.*spin.h' top
else
    skip_check pprof "go tool pprof is not installed"
fi

finish

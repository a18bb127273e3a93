#!/bin/bash
# layers.sh SOURCE-FOLDER: fails if an include points the wrong way, files include each other, or
# the engine names a part of x86. docs/design.md gives the reasons for the order.
set -euo pipefail
cd "$1"
mapfile -t files < <(find . -type f \( -name '*.[chS]' -o -name '*.inc' \) ! -name Makefile.inc \
    -printf '%P\n' | LC_ALL=C sort)
((${#files[@]})) || { echo "$1 has no sources" >&2 && exit 1; }

# Complaints go to stderr, and the includes to tsort, which fails on a cycle.
LC_ALL=C awk '
    # A layer may include itself, the layers or files listed, and all that those layers may.
    function layer(name, below,    list, i) {
        may[name] = " " name " "
        for (i = split(below, list); i; i--)
            may[name] = may[name] (list[i] in may ? may[list[i]] : " " list[i] " ")
    }
    BEGIN {
        layer("common", "")
        layer("elf", "common")
        layer("dwarf", "common")
        layer("image", "elf dwarf")
        layer("lines", "image")
        layer("jit", "image")
        layer("walk", "jit")
        layer("x86_64", "walk")
        layer("aarch64", "walk")
        layer("local", "x86_64 aarch64 lines")
        layer("remote", "x86_64 aarch64 lines")
        layer("ids", "local")
        layer("api", "ids remote")
        layer("exceptions", "local")
        layer("compat/client", "api")
        layer("compat", "compat/client")
        layer("cli", "common/reader.h common/sort.h common/compiler.h common/hash.h elf/note.h " \
            "common/hex.h common/recursion.h common/site.h common/utf8.h")
        layer("cli/profile", "cli")
        layer("cli/perf", "cli/profile")
        layer("cli/record", "cli/perf common/sys.h x86_64/signal_frame.h " \
            "aarch64/signal_frame.h")
        layer("cli/stack", "cli/profile")
        layer("cli/lookup", "cli/profile")
        layer("cli/main.c", "cli/perf cli/record cli/stack cli/lookup")
        part_of["x86_64/guess"] = "x86_64"
        part_of["aarch64/guess"] = "aarch64"
        part_of["aarch64/resume"] = "aarch64"
        part_of["compat/siblings"] = "compat"
        part_of["cli/record/outside"] = "cli/record"
        part_of["cli/record/sampler"] = "cli/record"
        part_of["unspool"] = "compat/client" # the public headers of the drop-in

        engine = "^(common|elf|dwarf|image|lines|jit|walk|local|ids|remote|exceptions)/"
        registers = "[re]([abcd]x|[sd]i|[sbi]p|flags)|r(8|9|1[0-5])[dwb]?|[xyz]mm[0-9]*"
        opcodes = "endbr(64)?|int3|ud2|hlt|bnd|jmp|mov[lq]?|leaq?|(call|ret|push|pop|leave)q|" \
            "rdtscp?|cpuid|[lms]fence|ia32|0?x(c3|cc|e8|e9)|xff.x25|x0f.x05|xf3.x0f"
        x86 = "[^a-z0-9](" registers "|" opcodes "|r_x86_64_[a-z0-9_]*)[^a-z0-9]"

        for (i = 1; i < ARGC; i++)
            exists[ARGV[i]]
        for (file in exists)
            if (!(layer_of(file) in may))
                complain(file, "its folder has no place in the order")
    }
    function complain(where, why) { print where ": " why >"/dev/stderr"; failed = 1 }
    function folder_of(path) { sub(/\/?[^\/]*$/, "", path); return path }
    function stem(path) { sub(/\.[^.]*$/, "", path); return path }
    function layer_of(path,    folder) {
        folder = folder_of(path)
        return path in may ? path : folder in part_of ? part_of[folder] : folder
    }

    FILENAME ~ engine && FILENAME !~ /^common\/host_/ && match(tolower(" " $0 " "), x86) {
        complain(FILENAME ":" FNR, substr($0, RSTART, RLENGTH - 2) " belongs in x86_64/")
    }
    /^[ \t]*#[ \t]*include[ \t]*["<]/ {
        split($0, words, /["<>]/)
        target = folder_of(FILENAME) "/" words[2]
        while (sub(/\/\.\//, "/", target) || sub(/[^\/.]+\/\.\.\//, "", target));
        if (!(target in exists) || /include[ \t]*</)
            target = words[2]
        if (!(target in exists) && target !~ /^unspool\//)
            next
        from = layer_of(FILENAME)
        if (from in may && !index(may[from], " " layer_of(target) " ") &&
            !index(may[from], " " target " "))
            complain(FILENAME ":" FNR, from " may not include " target)
        print stem(FILENAME), stem(target)
    }
    END { exit failed }
' "${files[@]}" | tsort >/dev/null

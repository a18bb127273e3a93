"""Compares `unspool lookup` with another symbolizer, on addresses of a file's code.

It fails unless files, lines, columns and inlined names are equal at the share of the addresses that
is asked for. The outermost name is left out: each tool has its own choice among a function's aliases.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys


def run(command, addresses=()):
    text = "".join(f"{address:#x}\n" for address in addresses)
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def pick_addresses(path, count):
    """Every address of .text if there are no more than `count`, and else a seeded sample."""
    found = re.search(r"\] \.text +\w+ +(\w+) \w+ (\w+)", run(["readelf", "-SW", path]))
    start, size = (int(number, 16) for number in found.groups())
    return random.Random(1).sample(range(start, start + size), min(count, size))


def frame(name, file, line, column):
    if not file or file == "??":
        return (name, None, 0, 0)
    # Before LLVM 15, and in elfutils, a relative directory of compilation may come twice.
    file = re.sub(r"^(\./.+/)\1", r"\1", file)
    return (name, os.path.normpath(file), int(line), int(column or 0))


def ask_unspool(options, addresses):
    command = [options.unspool, "lookup", "--json", "--no-demangle", options.file]
    for line in run(command, addresses).splitlines():
        yield [frame(**each) for each in json.loads(line)["frames"]]


def ask_llvm(path, addresses):
    command = ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={path}"]
    for line in run(command, addresses).splitlines():
        yield [
            frame(each["FunctionName"] or None, each["FileName"], each["Line"], each["Column"])
            if each["Line"] or each["FileName"].count("/")  # and not a file from the symbol table
            else frame(each["FunctionName"] or None, None, 0, 0)
            for each in json.loads(line)["Symbol"]
        ]


def ask_elfutils(path, addresses):
    output = run(["eu-addr2line", "-aifA", "-e", path], addresses)
    for answer in re.split(r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]:
        lines = answer.splitlines()
        yield [
            frame(name.split()[0], *re.match(r"(.*?):(\d+)(?::(\d+))?", place).groups())
            for name, place in zip(lines[::2], lines[1::2])
        ]


def comparable(frames):
    frames = frames or [frame(None, None, 0, 0)]
    return [*frames[:-1], frames[-1][1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unspool")
    parser.add_argument("file")
    parser.add_argument("--like", help="the file that the other tool reads, if it is another")
    parser.add_argument("--elfutils", action="store_true", help="in place of llvm-symbolizer")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--percent", type=float, default=100)
    options = parser.parse_args()

    addresses = pick_addresses(options.like or options.file, options.count)
    ask_other = ask_elfutils if options.elfutils else ask_llvm
    ours = [comparable(each) for each in ask_unspool(options, addresses)]
    theirs = [comparable(each) for each in ask_other(options.like or options.file, addresses)]
    assert len(ours) == len(theirs) == len(addresses)

    unequal = [each for each in zip(addresses, ours, theirs) if each[1] != each[2]]
    for address, one, other in unequal[:3]:
        print(f"{address:#x}\n    ours: {one}\n  theirs: {other}")
    percent = 100 - 100 * len(unequal) / len(addresses)
    inlined = sum(len(each) > 1 for each in theirs)
    print(f"{percent:.3f}% of {len(addresses)} addresses are equal; {inlined} lie in inlined code")
    return percent < options.percent or not inlined


sys.exit(main())

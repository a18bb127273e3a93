"""Prints the native stacks of a memray capture's first allocations, as folded lines."""

import collections
import importlib
import itertools
import sys

ALLOCATIONS = 200_000


def main(path: str) -> None:
    # Only memray's own environment has the module.
    reader = importlib.import_module("memray").FileReader(path)
    counts: collections.Counter[int] = collections.Counter()
    stacks: dict[int, str] = {}
    allocations = (record for record in reader.get_allocation_records() if record.size)
    for record in itertools.islice(allocations, ALLOCATIONS):
        if record.native_stack_id and record.native_stack_id not in stacks:
            frames = record.native_stack_trace()
            stacks[record.native_stack_id] = ";".join(f"{name}:{line}" for name, _, line in frames)
        counts[record.native_stack_id] += 1
    for stack_id, stack in stacks.items():
        print(stack, counts[stack_id])


if __name__ == "__main__":
    main(sys.argv[1])

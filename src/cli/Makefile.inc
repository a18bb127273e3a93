include src/cli/record.inc
include src/cli/stack.inc

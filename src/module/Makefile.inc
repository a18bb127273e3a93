include src/module/files.inc
include src/module/remote.inc
include src/module/jit.inc

include src/space/remote.inc
include src/space/accessors.inc

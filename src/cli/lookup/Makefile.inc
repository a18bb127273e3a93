unspool_SOURCES += src/cli/lookup/lookup.c

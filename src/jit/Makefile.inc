libengine_la_SOURCES += \
	src/jit/fdes.c src/jit/fdes.h \
	src/jit/skiplist.c src/jit/skiplist.h

# For each library that takes local traces. Its version script needs the GCC_3.0 node.
LIBGCC_HOOK_SOURCES = src/jit/libgcc.c
LIBGCC_HOOK_LIBS = -ldl

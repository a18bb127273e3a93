libengine_la_SOURCES += \
	src/module/jit.c src/module/jit.h \
	src/module/jit_list.c src/module/jit_list.h

dist_doc_DATA += docs/generated-code.md

# For each library that takes local traces. Its version script needs the GCC_3.0 node.
LIBGCC_HOOK_SOURCES = src/module/libgcc.c
LIBGCC_HOOK_LIBS = -ldl

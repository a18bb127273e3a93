libengine_la_SOURCES += \
	src/image/contents.c src/image/contents.h \
	src/image/debugfile.c src/image/debugfile.h \
	src/image/decompressors.c src/image/decompressors.h \
	src/image/eh_search.c src/image/eh_search.h \
	src/image/file.c src/image/file.h \
	src/image/identity.c src/image/identity.h \
	src/image/plt_names.c src/image/plt_names.h \
	src/image/read_ahead.c src/image/read_ahead.h \
	src/image/symbol_index.c src/image/symbol_index.h \
	src/image/symbols.c src/image/symbols.h \
	src/image/tables.c src/image/tables.h \
	src/image/unpack.c src/image/unpack.h
# Before glibc 2.34, dlsym is not in libc.
libengine_la_LIBADD += $(COMPRESSION_LIBS) -ldl
AM_CPPFLAGS += $(COMPRESSION_CPPFLAGS)

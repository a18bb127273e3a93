libengine_la_SOURCES += \
	src/module/backing.c src/module/backing.h \
	src/module/debugfile.c src/module/debugfile.h \
	src/module/describe.c src/module/describe.h \
	src/module/linkmap.c src/module/linkmap.h \
	src/module/memo.c src/module/memo.h \
	src/module/name_entry.h \
	src/module/names.c src/module/names.h \
	src/module/pages.c src/module/pages.h \
	src/module/selfmaps.c src/module/selfmaps.h \
	src/module/source.c src/module/source.h \
	src/module/spare.c src/module/spare.h \
	src/module/stubs.c \
	src/module/tables.c src/module/tables.h \
	src/module/unindexed.c src/module/unindexed.h \
	src/module/unpack.c src/module/unpack.h
libengine_la_LIBADD += $(COMPRESSION_LIBS)
AM_CPPFLAGS += $(COMPRESSION_CPPFLAGS)

libengine_la_SOURCES += \
	src/common/checked.c src/common/checked.h \
	src/common/checkers.c src/common/checkers.h \
	src/common/cold.h \
	src/common/compiler.h \
	src/common/end.h \
	src/common/epoch.c src/common/epoch.h \
	src/common/hash.h \
	src/common/hashtable.c src/common/hashtable.h \
	src/common/hex.h \
	src/common/host.h \
	src/common/host_aarch64.h \
	src/common/host_x86_64.h \
	src/common/keys.c src/common/keys.h \
	src/common/lock.c src/common/lock.h \
	src/common/pages.c src/common/pages.h \
	src/common/probe.h \
	src/common/reader.c src/common/reader.h \
	src/common/recursion.h \
	src/common/signals.c src/common/signals.h \
	src/common/site.h \
	src/common/sort.c src/common/sort.h \
	src/common/sys.h \
	src/common/utf8.h \
	src/common/vector.h \
	src/common/wordmap.c src/common/wordmap.h

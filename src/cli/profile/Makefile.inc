libcli_la_SOURCES += \
	src/cli/profile/callnames.c src/cli/profile/callnames.h \
	src/cli/profile/calltree.c src/cli/profile/calltree.h \
	src/cli/profile/debuginfo.c src/cli/profile/debuginfo.h \
	src/cli/profile/demangle.c src/cli/profile/demangle.h \
	src/cli/profile/folded.c \
	src/cli/profile/hottest.c src/cli/profile/hottest.h \
	src/cli/profile/perf_map.c src/cli/profile/perf_map.h \
	src/cli/profile/pprof.c \
	src/cli/profile/profile.c src/cli/profile/profile.h \
	src/cli/profile/shorten.c src/cli/profile/shorten.h \
	src/cli/profile/sources.c src/cli/profile/sources.h \
	src/cli/profile/spaces.c src/cli/profile/spaces.h \
	src/cli/profile/svg.c \
	src/cli/profile/symbolize.c src/cli/profile/symbolize.h \
	src/cli/profile/symlist.c src/cli/profile/symlist.h \
	src/cli/profile/tree.c \
	src/cli/profile/writer.c src/cli/profile/writer.h

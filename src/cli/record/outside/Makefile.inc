libcli_la_SOURCES += \
	src/cli/record/outside/access.c src/cli/record/outside/access.h \
	src/cli/record/outside/follow.c src/cli/record/outside/follow.h \
	src/cli/record/outside/job.h \
	src/cli/record/outside/outside.c src/cli/record/outside/outside.h \
	src/cli/record/outside/rings.c src/cli/record/outside/rings.h \
	src/cli/record/outside/watch.c src/cli/record/outside/watch.h

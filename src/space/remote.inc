libengine_la_SOURCES += \
	src/space/binding.c src/space/binding.h \
	src/space/core.c src/space/core.h \
	src/space/corefile.c src/space/corefile.h \
	src/space/grace.c src/space/grace.h \
	src/space/held.c src/space/held.h \
	src/space/keyed.c src/space/keyed.h \
	src/space/mappings.c src/space/mappings.h \
	src/space/parts.c src/space/parts.h \
	src/space/process.c src/space/process.h \
	src/space/registry.c src/space/registry.h \
	src/space/remote.h \
	src/space/shapes.c \
	src/space/snapshot.c \
	src/space/space.c src/space/space.h \
	src/space/survey.c src/space/survey.h

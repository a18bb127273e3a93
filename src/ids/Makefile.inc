libengine_la_SOURCES += \
	src/ids/segments.c src/ids/segments.h \
	src/ids/stacks.c src/ids/stacks.h \
	src/ids/store.c src/ids/store.h

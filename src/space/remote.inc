libengine_la_SOURCES += \
	src/space/core.h \
	src/space/grace.h \
	src/space/process.h \
	src/space/remote.h

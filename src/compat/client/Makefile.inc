libcompat_la_SOURCES += \
	src/compat/client/accessors.c src/compat/client/accessors.h \
	src/compat/client/client.c src/compat/client/client.h \
	src/compat/client/dyn_info.c src/compat/client/dyn_info.h

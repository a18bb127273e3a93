libengine_la_SOURCES += \
	src/module/debugfile.h \
	src/module/describe.h \
	src/module/names.h \
	src/module/pages.c src/module/pages.h \
	src/module/source.c src/module/source.h \
	src/module/tables.h

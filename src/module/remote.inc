libengine_la_SOURCES += src/module/summary.c src/module/summary.h

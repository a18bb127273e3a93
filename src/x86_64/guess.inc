libengine_la_SOURCES += src/x86_64/guess.c src/x86_64/guess.h

libengine_la_SOURCES += \
	src/lines/codes.h \
	src/lines/entries.c src/lines/entries.h \
	src/lines/files.c src/lines/files.h \
	src/lines/forms.h \
	src/lines/index.c src/lines/index.h \
	src/lines/intervals.c src/lines/intervals.h \
	src/lines/lines.c src/lines/lines.h \
	src/lines/program.c src/lines/program.h \
	src/lines/ranges.c src/lines/ranges.h \
	src/lines/scopes.c src/lines/scopes.h \
	src/lines/split.c src/lines/split.h \
	src/lines/table.c src/lines/table.h

libengine_la_SOURCES += \
	src/elf/file.c src/elf/file.h \
	src/elf/layout.c src/elf/layout.h \
	src/elf/note.c src/elf/note.h \
	src/elf/section.c src/elf/section.h

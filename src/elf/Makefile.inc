libengine_la_SOURCES += \
	src/elf/dynamic.c src/elf/dynamic.h \
	src/elf/file.c src/elf/file.h \
	src/elf/layout.c src/elf/layout.h \
	src/elf/note.c src/elf/note.h \
	src/elf/plt.h \
	src/elf/section.c src/elf/section.h \
	src/elf/symbol.c src/elf/symbol.h

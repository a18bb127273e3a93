libengine_la_SOURCES += \
	src/dwarf/columns.h \
	src/dwarf/expr.c src/dwarf/expr.h \
	src/dwarf/fde.c src/dwarf/fde.h \
	src/dwarf/hdr.c src/dwarf/hdr.h \
	src/dwarf/index.c src/dwarf/index.h \
	src/dwarf/opcodes.h \
	src/dwarf/pointer.c src/dwarf/pointer.h \
	src/dwarf/row.c src/dwarf/row.h

libengine_la_SOURCES += \
	src/dwarf/expr.h \
	src/dwarf/fde.h \
	src/dwarf/index.h \
	src/dwarf/pointer.h \
	src/dwarf/row.h

libengine_la_SOURCES += \
	src/walk/arch.h \
	src/walk/brief.h \
	src/walk/code_window.c src/walk/code_window.h \
	src/walk/interpret.c \
	src/walk/memo.h \
	src/walk/mend.c \
	src/walk/move.h \
	src/walk/resolve.c src/walk/resolve.h \
	src/walk/resume.h \
	src/walk/rule_linked.h \
	src/walk/rule_pushed.h \
	src/walk/rule_table.c src/walk/rule_table.h \
	src/walk/shape.h \
	src/walk/step.c \
	src/walk/stride.h \
	src/walk/trace.c src/walk/trace.h \
	src/walk/walk.h

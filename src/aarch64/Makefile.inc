libengine_la_SOURCES += \
	src/aarch64/arch.h \
	src/aarch64/assembly.h \
	src/aarch64/context.c src/aarch64/context.h \
	src/aarch64/entry.h \
	src/aarch64/frame.h \
	src/aarch64/native.h \
	src/aarch64/plt.c \
	src/aarch64/reduce.c \
	src/aarch64/signal_frame.h \
	src/aarch64/step.c \
	src/aarch64/syscall.h

include src/aarch64/guess/Makefile.inc
include src/aarch64/resume/Makefile.inc

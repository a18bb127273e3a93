libengine_la_SOURCES += \
	src/x86_64/arch.h \
	src/x86_64/assembly.h \
	src/x86_64/context.c src/x86_64/context.h \
	src/x86_64/entry.h \
	src/x86_64/landing.h \
	src/x86_64/native.h \
	src/x86_64/plt.c \
	src/x86_64/reduce.c \
	src/x86_64/shadow.h \
	src/x86_64/shape.h \
	src/x86_64/signal_frame.h \
	src/x86_64/step.c \
	src/x86_64/syscall.h \
	src/x86_64/usual.c

# For the libraries that pass control, and not only read stacks.
if HOST_X86_64
RESUME_SOURCES = src/x86_64/jump.S src/x86_64/resume.c src/x86_64/resume.h
LANDING_SOURCES = src/x86_64/landing.S
endif

include src/x86_64/guess/Makefile.inc

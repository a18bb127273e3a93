libengine_la_SOURCES += \
	src/x86_64/guess/code_window.c src/x86_64/guess/code_window.h \
	src/x86_64/guess/decode.c src/x86_64/guess/decode.h \
	src/x86_64/guess/effects.c src/x86_64/guess/effects.h \
	src/x86_64/guess/guess.c \
	src/x86_64/guess/infer.c src/x86_64/guess/infer.h

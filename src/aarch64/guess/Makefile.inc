libengine_la_SOURCES += \
	src/aarch64/guess/audit.c \
	src/aarch64/guess/decode.c src/aarch64/guess/decode.h \
	src/aarch64/guess/effects.c src/aarch64/guess/effects.h \
	src/aarch64/guess/guess.c \
	src/aarch64/guess/infer.c src/aarch64/guess/infer.h \
	src/aarch64/guess/landmarks.c src/aarch64/guess/landmarks.h \
	src/aarch64/guess/unsure.c

libengine_la_SOURCES += \
	src/x86_64/guess/audit.c \
	src/x86_64/guess/decode.c src/x86_64/guess/decode.h \
	src/x86_64/guess/effects.c src/x86_64/guess/effects.h \
	src/x86_64/guess/encoding.c src/x86_64/guess/encoding.h \
	src/x86_64/guess/fetch.c src/x86_64/guess/fetch.h \
	src/x86_64/guess/frame_size.c \
	src/x86_64/guess/guess.c \
	src/x86_64/guess/infer.c src/x86_64/guess/infer.h \
	src/x86_64/guess/landmarks.c src/x86_64/guess/landmarks.h \
	src/x86_64/guess/precise.c \
	src/x86_64/guess/rehearse.c src/x86_64/guess/rehearse.h \
	src/x86_64/guess/search.h \
	src/x86_64/guess/unsure.c

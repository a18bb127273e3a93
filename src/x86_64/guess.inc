libengine_la_SOURCES += \
	src/x86_64/decode.c src/x86_64/decode.h \
	src/x86_64/frame.c src/x86_64/frame.h \
	src/x86_64/guess.c src/x86_64/guess.h \
	src/x86_64/infer.c src/x86_64/infer.h \
	src/x86_64/text.c src/x86_64/text.h

EXCEPTIONS_TESTS = tests/exceptions/code.sh tests/exceptions/contexts.sh tests/exceptions/harsh.sh \
	tests/exceptions/linking.sh tests/exceptions/mixing.sh tests/exceptions/random.sh
if HOST_X86_64
TESTS += $(EXCEPTIONS_TESTS)
else
TESTS += tests/exceptions/random.sh
endif
EXTRA_DIST += $(EXCEPTIONS_TESTS) tests/exceptions/code.cc tests/exceptions/common.sh \
	tests/exceptions/duties.c tests/exceptions/duties-frames.S \
	tests/exceptions/contexts.c tests/exceptions/generate.c tests/exceptions/harsh.cc \
	tests/exceptions/mixing.cc tests/exceptions/panics.rs tests/exceptions/plugin.cc \
	tests/exceptions/races.c tests/exceptions/random.cc tests/exceptions/random.h \
	tests/exceptions/scene.h tests/exceptions/shadow.cc tests/exceptions/through.S

check_PROGRAMS += tests/image/contents tests/image/keep tests/image/query
tests_image_contents_LDADD = $(ENGINE_TEST_LIBS)
tests_image_keep_LDADD = $(ENGINE_TEST_LIBS)
tests_image_query_LDADD = libengine.la -lpthread -ldl

IMAGE_TESTS = tests/image/compression.sh tests/image/symbols.sh tests/image/tables.sh
TESTS += tests/image/contents tests/image/keep
if HOST_X86_64
TESTS += $(IMAGE_TESTS)
endif
EXTRA_DIST += $(IMAGE_TESTS) tests/image/compare.sh tests/image/sample.c

check_PROGRAMS += tests/common/wordmap
TESTS += tests/common/wordmap
tests_common_wordmap_LDADD = $(ENGINE_TEST_LIBS)

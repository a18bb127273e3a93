TESTS += tests/release/abi.sh tests/release/docs.sh tests/release/install.sh
EXTRA_DIST += tests/release/abi.sh tests/release/docs.sh tests/release/install.sh \
	tests/release/installed.sh tests/release/common.sh tests/release/use.sh \
	tests/release/libunspool.abi tests/release/CMakeLists.txt tests/release/native.c \
	tests/release/ported.c tests/release/waiter.c

installcheck-local:
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/release/installed.sh || test $$? = 77

refresh-abi:
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/release/abi.sh --refresh

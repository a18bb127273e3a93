TESTS += tests/release/docs.sh tests/release/layers.sh
if HOST_X86_64
TESTS += tests/release/abi.sh tests/release/install.sh tests/release/released.sh
endif
EXTRA_DIST += tests/release/abi.sh tests/release/docs.sh tests/release/install.sh \
	tests/release/installed.sh tests/release/common.sh tests/release/use.sh \
	tests/release/libunspool.abi tests/release/CMakeLists.txt tests/release/native.c \
	tests/release/ported.c tests/release/waiter.c tests/release/released.sh \
	tests/release/abi-0.1.0.c tests/release/abi-0.1.0.txt tests/release/layers.sh

installcheck-local:
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/release/installed.sh || test $$? = 77

refresh-abi:
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/release/abi.sh --refresh

AC_INIT([unspool], [0.2.0])
AC_CONFIG_SRCDIR([include/unspool.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
    [AC_MSG_ERROR([unspool supports Linux on x86_64 and aarch64, not $host])])
AM_CONDITIONAL([HOST_X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([HOST_AARCH64], [test "$host_cpu" = aarch64])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wundef -Wformat=2"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

# Skylake and Cascade Lake decode a jump afresh each time if it touches the end of 32 bytes of code,
# so a loop's speed would hang on where it lands. These are gcc's and clang's words for padding.
AC_CACHE_CHECK([how to keep jumps within 32 bytes], [usp_cv_jump_padding], [
  usp_cflags=$CFLAGS
  for usp_cv_jump_padding in -Wa,-mbranches-within-32B-boundaries -mbranches-within-32B-boundaries ''; do
    CFLAGS="$usp_cflags -Werror $usp_cv_jump_padding"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([int number;])], [break])
  done
  CFLAGS=$usp_cflags])
AC_SUBST([JUMP_PADDING], [$usp_cv_jump_padding])

UNSPOOL_COMPRESSION
UNSPOOL_COMMAND
UNSPOOL_COMPAT
UNSPOOL_BENCH

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile unspool.pc:src/api/unspool.pc.in
    unspool-exceptions.pc:src/exceptions/unspool-exceptions.pc.in])
AC_OUTPUT

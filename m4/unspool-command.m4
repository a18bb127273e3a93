# What the unspool command links besides libunspool. The libraries get none of it.
AC_DEFUN([UNSPOOL_COMMAND], [
AC_ARG_WITH([zstd], [AS_HELP_STRING([--with-zstd],
    [let 'unspool report' read 'perf record -z' files @<:@default: if libzstd is found@:>@])],
    [], [with_zstd=check])
unspool_saved_libs=$LIBS
LIBS=
AC_SEARCH_LIBS([dlopen], [dl])
dnl Both demanglers come only as static libraries, the first with g++. They are the ones that hand
dnl over their text piece by piece, and so can be stopped.
AC_CHECK_LIB([supc++], [__gcclibcxx_demangle_callback],
    [AC_DEFINE([HAVE_CXX_DEMANGLER], [1], [Define if the command links libsupc++.])
     LIBS="-lsupc++ $LIBS"],
    [AC_MSG_WARN([without libsupc++ (g++), the command leaves C++ names mangled])])
AC_CHECK_LIB([iberty], [rust_demangle_callback],
    [AC_DEFINE([HAVE_RUST_DEMANGLER], [1], [Define if the command links libiberty.])
     LIBS="-liberty $LIBS"],
    [AC_MSG_WARN([without libiberty (libiberty-dev), the command leaves Rust names mangled])])
AS_IF([test "$with_zstd" != no], [
    have_zstd=no
    AC_CHECK_HEADER([zstd.h], [AC_CHECK_LIB([zstd], [ZSTD_decompressStream], [have_zstd=yes])])
    AS_IF([test "$have_zstd" = yes],
        [AC_DEFINE([HAVE_ZSTD], [1], [Define if the command links libzstd.])
         LIBS="-lzstd $LIBS"],
        [test "$with_zstd" = yes],
        [AC_MSG_ERROR([--with-zstd needs libzstd and its header (libzstd-dev)])])
])
AC_CHECK_HEADER([zlib.h], [AC_CHECK_LIB([z], [gzfwrite], [have_zlib=yes])])
AS_IF([test "$have_zlib" = yes],
    [AC_DEFINE([HAVE_ZLIB], [1], [Define if the command links zlib.])
     LIBS="-lz $LIBS"],
    [AC_MSG_WARN([without zlib (zlib1g-dev), the command cannot write .gz files])])
AC_SUBST([COMMAND_LIBS], [$LIBS])
LIBS=$unspool_saved_libs
])

# UNSPOOL_DECOMPRESSOR(option, what it reads, header, library, function, Debian package)
AC_DEFUN([UNSPOOL_DECOMPRESSOR], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [read $2 through lib$4 @<:@no@:>@])],
    [], [with_$1=no])
AS_IF([test "$with_$1" != no], [
    AC_CHECK_HEADER([$3], [], [AC_MSG_ERROR([--with-$1 needs $3 (install $6)])])
    AC_CHECK_LIB([$4], [$5], [:], [AC_MSG_ERROR([--with-$1 needs lib$4 (install $6)])])
    COMPRESSION_LIBS="$COMPRESSION_LIBS -l$4"
    COMPRESSION_CPPFLAGS="$COMPRESSION_CPPFLAGS -DUNSPOOL_WITH_[]m4_toupper([$1])"])])

# Both are off by default, so that the libraries need libc alone.
AC_DEFUN([UNSPOOL_COMPRESSION], [
COMPRESSION_CPPFLAGS=
COMPRESSION_LIBS=
UNSPOOL_DECOMPRESSOR([zlib], [compressed debug sections], [zlib.h], [z], [inflate], [zlib1g-dev])
UNSPOOL_DECOMPRESSOR([lzma], [MiniDebugInfo], [lzma.h], [lzma], [lzma_code], [liblzma-dev])
AC_SUBST([COMPRESSION_CPPFLAGS])
AC_SUBST([COMPRESSION_LIBS])])

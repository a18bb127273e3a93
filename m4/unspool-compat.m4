dnl The drop-in and the preloaded objects must know which kinds of library libtool builds.
AC_DEFUN([UNSPOOL_COMPAT], [
AM_CONDITIONAL([BUILD_SHARED], [test "$enable_shared" = yes])
AM_CONDITIONAL([BUILD_STATIC], [test "$enable_static" = yes])
])

dnl The drop-in is installed by rules of its own, which must know what libtool builds.
AC_DEFUN([UNSPOOL_COMPAT], [
AM_CONDITIONAL([DROP_IN_IS_SHARED], [test "$enable_shared" = yes])
AM_CONDITIONAL([DROP_IN_IS_STATIC], [test "$enable_static" = yes])
])

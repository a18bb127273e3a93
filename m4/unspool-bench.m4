AC_DEFUN([UNSPOOL_BENCH], [
dnl The benchmark needs glibc's dlmopen and makecontext.
AC_CHECK_DECL([__GLIBC__], [build_bench=$enable_shared], [build_bench=no], [[#include <limits.h>]])
AM_CONDITIONAL([BUILD_BENCH], [test "$build_bench" = yes && test "$host_cpu" = x86_64])
AC_CONFIG_LINKS([bench/inputs/index.cc:bench/inputs/index.cc
                 bench/inputs/work.py:bench/inputs/work.py
                 bench/inputs/work.cc:bench/inputs/work.cc
                 bench/inputs/parked.py:bench/inputs/parked.py
                 bench/inputs/memray_stacks.py:bench/inputs/memray_stacks.py
                 bench/inputs/throws.cc:bench/inputs/throws.cc
                 bench/inputs/panics.rs:bench/inputs/panics.rs])
bench_cflags=$(AS_ECHO(["$CFLAGS"]) | tr -d '"\\')
AC_DEFINE_UNQUOTED([BENCH_CFLAGS], ["$bench_cflags"], [The flags that the benchmark reports.])
AC_CHECK_LIB([backtrace], [backtrace_pcinfo], [have_backtrace=yes], [have_backtrace=no])
AM_CONDITIONAL([HAVE_LIBBACKTRACE], [test "$have_backtrace" = yes])
])

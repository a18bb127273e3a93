AC_DEFUN([UNSPOOL_BENCH], [
AC_CONFIG_LINKS([bench/inputs/work.py:bench/inputs/work.py bench/inputs/work.cc:bench/inputs/work.cc])
bench_cflags=$(AS_ECHO(["$CFLAGS"]) | tr -d '"\\')
AC_DEFINE_UNQUOTED([BENCH_CFLAGS], ["$bench_cflags"], [The flags that the benchmark reports.])
])

noinst_PROGRAMS += examples/backtrace examples/crash-handler examples/snapshot-profiler
examples_backtrace_SOURCES = examples/backtrace.c
examples_backtrace_LDADD = libunspool.la
examples_backtrace_LDFLAGS = -no-install
examples_crash_handler_SOURCES = examples/crash-handler.c
examples_crash_handler_LDADD = libunspool.la
examples_crash_handler_LDFLAGS = -no-install
examples_snapshot_profiler_SOURCES = examples/snapshot-profiler.c
examples_snapshot_profiler_LDADD = libunspool.la
examples_snapshot_profiler_LDFLAGS = -no-install

# -rpath makes libtool build a shared object, though it is not installed.
if BUILD_SHARED
noinst_LTLIBRARIES += examples/malloc-tracer.la
endif
examples_malloc_tracer_la_SOURCES = examples/malloc-tracer.c
examples_malloc_tracer_la_LIBADD = libunspool.la -ldl
examples_malloc_tracer_la_LDFLAGS = -module -shared -avoid-version -rpath '$(abs_builddir)/examples'

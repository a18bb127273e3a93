if BUILD_BENCH
# Nothing here links an unwinder: each is loaded at run time, so an absent peer is no build error.
# -rpath makes libtool build a shared object, though none is installed.
BENCH_MODULE_LDFLAGS = -module -avoid-version -shared -rpath /nowhere -Wl,-z,now

noinst_LTLIBRARIES += bench/libjob.la bench/libwalk.la
bench_libjob_la_SOURCES = bench/measure/job.c bench/measure/job.h \
	bench/measure/tally.c bench/measure/tally.h
bench_libjob_la_LIBADD = -ldl
bench_libwalk_la_SOURCES = bench/measure/local.c bench/measure/local.h \
	bench/measure/interned.c bench/measure/interned.h \
	bench/measure/timer.c bench/measure/timer.h bench/measure/unw.h \
	bench/measure/capture.c bench/measure/capture.h
bench_libwalk_la_LIBADD = bench/libjob.la -lpthread

bench_modules = bench/probe.la bench/probe-framed.la bench/witness.la bench/plugin.la \
	bench/plugin-without-id.la bench/plugin-large.la
noinst_LTLIBRARIES += $(bench_modules)
bench_probe_la_SOURCES = bench/measure/probe.c
bench_probe_la_LIBADD = bench/libwalk.la -lrt
bench_probe_la_LDFLAGS = $(BENCH_MODULE_LDFLAGS)
bench_probe_framed_la_SOURCES = $(bench_probe_la_SOURCES)
bench_probe_framed_la_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer
bench_probe_framed_la_LIBADD = $(bench_probe_la_LIBADD)
bench_probe_framed_la_LDFLAGS = $(BENCH_MODULE_LDFLAGS)
bench_witness_la_SOURCES = bench/measure/witness.c
bench_witness_la_LIBADD = bench/libjob.la
bench_witness_la_LDFLAGS = $(BENCH_MODULE_LDFLAGS)
bench_plugin_la_SOURCES = bench/measure/plugin.S bench/measure/sites.inc
bench_plugin_la_LDFLAGS = $(BENCH_MODULE_LDFLAGS) -Wl,--build-id
bench_plugin_without_id_la_SOURCES = $(bench_plugin_la_SOURCES)
bench_plugin_without_id_la_LDFLAGS = $(BENCH_MODULE_LDFLAGS) -Wl,--build-id=none
bench_plugin_large_la_SOURCES = bench/measure/plugin-large.S
bench_plugin_large_la_LDFLAGS = $(bench_plugin_la_LDFLAGS)

noinst_PROGRAMS += bench/stacks bench/snapshots bench/target bench/embed bench/unspool-bench
bench_stacks_SOURCES = bench/measure/stacks.c bench/measure/sites.S bench/measure/sites.h \
	bench/measure/large.S bench/measure/code.c bench/measure/code.h
bench_stacks_LDADD = bench/libwalk.la
bench_snapshots_SOURCES = bench/measure/snapshots.c bench/measure/remote.h \
	bench/measure/native.c bench/measure/accessors.c bench/measure/dwfl.c
bench_snapshots_LDADD = bench/libwalk.la
noinst_PROGRAMS += bench/tracer
bench_tracer_SOURCES = bench/measure/tracer.c
bench_tracer_LDADD = bench/libwalk.la
bench_target_SOURCES = bench/measure/target.c bench/measure/large.S
bench_target_LDADD = bench/libwalk.la
bench_embed_SOURCES = bench/measure/embed.c
bench_embed_LDADD = bench/libjob.la

# gcc ships libbacktrace as an archive alone.
if HAVE_LIBBACKTRACE
noinst_PROGRAMS += bench/libbacktrace
endif
bench_libbacktrace_SOURCES = bench/measure/libbacktrace.c
bench_libbacktrace_LDADD = -lbacktrace -ldl

bench_unspool_bench_SOURCES = bench/driver/bench.h bench/driver/main.c bench/driver/rows.c \
	bench/driver/system.c bench/driver/system.h bench/driver/machine.c bench/driver/machine.h \
	bench/driver/rounds.c bench/driver/rounds.h bench/driver/walks.c bench/driver/walks.h \
	bench/driver/samples.c bench/driver/tools.c bench/driver/lookups.c bench/driver/overhead.c \
	bench/driver/printed.c bench/driver/printed.h bench/driver/throws.c \
	bench/driver/output.h bench/driver/table.c bench/driver/json.c
bench_unspool_bench_LDADD = bench/libjob.la -lm
EXTRA_bench_unspool_bench_DEPENDENCIES = libunspool.la bench/stacks bench/snapshots bench/target \
	bench/tracer bench/embed $(bench_modules) libunspool-exceptions.la
endif

if HOST_AARCH64
noinst_PROGRAMS += bench/unspool-levels
endif
bench_unspool_levels_SOURCES = bench/portable/levels.c
bench_unspool_levels_LDADD = -ldl

EXTRA_DIST += bench/chart.py bench/inputs/work.lua bench/portable/instructions.sh

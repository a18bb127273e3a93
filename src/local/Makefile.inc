libengine_la_SOURCES += \
	src/local/backing.c src/local/backing.h \
	src/local/briefs.c src/local/briefs.h \
	src/local/entry.h \
	src/local/fde.c src/local/fde.h \
	src/local/host.h \
	src/local/leap.c src/local/leap.h \
	src/local/linkmap.c src/local/linkmap.h \
	src/local/linkmap_cache.c src/local/linkmap_cache.h \
	src/local/loader.c src/local/loader.h \
	src/local/loader_counts.c src/local/loader_counts.h \
	src/local/memo_pool.c src/local/memo_pool.h \
	src/local/module_slots.c src/local/module_slots.h \
	src/local/phdrs.c src/local/phdrs.h \
	src/local/prepared.c src/local/prepared.h \
	src/local/selfmaps.c src/local/selfmaps.h \
	src/local/shapes.c src/local/shapes.h \
	src/local/source.c src/local/source.h \
	src/local/stack.c src/local/stack.h \
	src/local/step.c src/local/step.h \
	src/local/symbols.c src/local/symbols.h \
	src/local/trace.c src/local/trace.h \
	src/local/unindexed.c src/local/unindexed.h \
	src/local/verdicts.c src/local/verdicts.h

libengine_la_SOURCES += \
	src/remote/announced.c src/remote/announced.h \
	src/remote/area.h \
	src/remote/blocked.c src/remote/blocked.h \
	src/remote/capture.c src/remote/capture.h \
	src/remote/core.c src/remote/core.h \
	src/remote/core_links.c src/remote/core_links.h \
	src/remote/corefile.c src/remote/corefile.h \
	src/remote/frame_pointer.c src/remote/frame_pointer.h \
	src/remote/halt.c src/remote/halt.h \
	src/remote/jit_list.c src/remote/jit_list.h \
	src/remote/jit_object.c src/remote/jit_object.h \
	src/remote/lookup.c src/remote/lookup.h \
	src/remote/machines.c src/remote/machines.h \
	src/remote/mapped_file.c src/remote/mapped_file.h \
	src/remote/mappings.c src/remote/mappings.h \
	src/remote/module_data.c src/remote/module_data.h \
	src/remote/modules.c src/remote/modules.h \
	src/remote/pinned_file.c src/remote/pinned_file.h \
	src/remote/placement.c src/remote/placement.h \
	src/remote/process.c src/remote/process.h \
	src/remote/procfs.c src/remote/procfs.h \
	src/remote/recheck.c src/remote/recheck.h \
	src/remote/shapes.c src/remote/shapes.h \
	src/remote/snapshot.c src/remote/snapshot.h \
	src/remote/source.c src/remote/source.h \
	src/remote/space.c src/remote/space.h \
	src/remote/state.c src/remote/state.h \
	src/remote/syscall.h \
	src/remote/task.c src/remote/task.h

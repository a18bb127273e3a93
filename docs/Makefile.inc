dist_doc_DATA += \
	docs/aarch64.md \
	docs/api.md \
	docs/benchmark.md \
	docs/command.md \
	docs/design.md \
	docs/exceptions.md \
	docs/generated-code.md \
	docs/libunwind.md \
	docs/lines.md \
	docs/names.md \
	docs/performance.md \
	docs/performance.svg \
	docs/runtimes.md \
	docs/safety.md
EXTRA_DIST += docs/flamegraph.svg

# A page covers several calls; the files of the others hold only a .so request.
dist_man_MANS += \
	docs/unspool.1 \
	docs/man/unspool.3 \
	docs/man/unspool_backtrace.3 \
	docs/man/unspool_distrust_heap.3 \
	docs/man/unspool_end_text.3 \
	docs/man/unspool_error_text.3 \
	docs/man/unspool_flush.3 \
	docs/man/unspool_jit_add.3 \
	docs/man/unspool_jit_remove.3 \
	docs/man/unspool_load_decompressors.3 \
	docs/man/unspool_lookup.3 \
	docs/man/unspool_prepare.3 \
	docs/man/unspool_print.3 \
	docs/man/unspool_set_debug_path.3 \
	docs/man/unspool_set_memory_limit.3 \
	docs/man/unspool_space_capture.3 \
	docs/man/unspool_space_copy.3 \
	docs/man/unspool_space_core.3 \
	docs/man/unspool_space_free.3 \
	docs/man/unspool_space_function.3 \
	docs/man/unspool_space_locate.3 \
	docs/man/unspool_space_lookup.3 \
	docs/man/unspool_space_map_bytes.3 \
	docs/man/unspool_space_map_file.3 \
	docs/man/unspool_space_new.3 \
	docs/man/unspool_space_new_for.3 \
	docs/man/unspool_space_open_core.3 \
	docs/man/unspool_space_open_pid.3 \
	docs/man/unspool_space_refresh.3 \
	docs/man/unspool_space_set_files.3 \
	docs/man/unspool_space_set_reader.3 \
	docs/man/unspool_space_thread.3 \
	docs/man/unspool_space_thread_state.3 \
	docs/man/unspool_space_threads.3 \
	docs/man/unspool_space_trace.3 \
	docs/man/unspool_space_unmap.3 \
	docs/man/unspool_space_unwind.3 \
	docs/man/unspool_space_unwind_state.3 \
	docs/man/unspool_stack_frames.3 \
	docs/man/unspool_stack_id.3 \
	docs/man/unspool_stack_lookup.3 \
	docs/man/unspool_stat.3 \
	docs/man/unspool_trace.3

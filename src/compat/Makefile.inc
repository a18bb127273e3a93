pkginclude_HEADERS = \
	include/unspool/libunwind.h \
	include/unspool/libunwind-common.h \
	include/unspool/libunwind-coredump.h \
	include/unspool/libunwind-dynamic.h \
	include/unspool/libunwind-ptrace.h
if HOST_X86_64
pkginclude_HEADERS += include/unspool/libunwind-x86_64.h
else
pkginclude_HEADERS += include/unspool/libunwind-aarch64.h
endif

# With the engine in it, this is also the static libunwind.a.
noinst_LTLIBRARIES += libcompat.la
libcompat_la_SOURCES = $(RESUME_SOURCES) \
	src/compat/backtrace.S \
	src/compat/coredump.c \
	src/compat/cursor.c src/compat/cursor.h \
	src/compat/data.S \
	src/compat/exports.h \
	src/compat/local_finder.c src/compat/local_finder.h \
	src/compat/naming.c \
	src/compat/private.c \
	src/compat/procedure.c \
	src/compat/ptrace.c \
	src/compat/registered.c src/compat/registered.h \
	src/compat/registers.c \
	src/compat/remote.c \
	src/compat/self.c src/compat/self.h \
	src/compat/settings.c \
	src/compat/shelf.c src/compat/shelf.h \
	src/compat/strings.c \
	src/compat/target.c src/compat/target.h
libcompat_la_LIBADD = libengine.la
include src/compat/client/Makefile.inc
EXTRA_DIST += src/compat/libunwind.map src/compat/libunwind.pc.in \
	src/compat/siblings/forward.h src/compat/data.h

# libtool links the libraries, but does not install them: it would give the siblings a run path.
# They are copied to lib/unspool, which is laid out as the installed folder is.
DROP_IN_LDFLAGS = $(LIBRARY_LDFLAGS) -shared -rpath $(pkglibdir)
SIBLING_LDFLAGS = $(DROP_IN_LDFLAGS) -Wl,lib/unspool/libunwind.so.8
DROP_IN_SHARED =
DROP_IN_STATIC =
DROP_IN_LINKS =
DROP_IN_PACKAGES = \
	lib/unspool/pkgconfig/libunwind.pc \
	lib/unspool/pkgconfig/libunwind-coredump.pc \
	lib/unspool/pkgconfig/libunwind-generic.pc \
	lib/unspool/pkgconfig/libunwind-ptrace.pc

# Debian's libunwind has the _Unwind_ calls on x86_64 alone.
if HOST_X86_64
DROP_IN_EXCEPTIONS = libexceptions.la
endif

if BUILD_SHARED
noinst_LTLIBRARIES += src/compat/libunwind.la
src_compat_libunwind_la_SOURCES = $(LIBGCC_HOOK_SOURCES)
src_compat_libunwind_la_LIBADD = libcompat.la $(DROP_IN_EXCEPTIONS) $(LIBGCC_HOOK_LIBS)
src_compat_libunwind_la_LDFLAGS = $(DROP_IN_LDFLAGS) -version-info 8 \
	-Wl,--version-script=$(srcdir)/src/compat/libunwind.map
src_compat_libunwind_la_DEPENDENCIES = libcompat.la $(DROP_IN_EXCEPTIONS) src/compat/libunwind.map

if HOST_X86_64
noinst_LTLIBRARIES += src/compat/libunwind-x86_64.la
src_compat_libunwind_x86_64_la_SOURCES = src/compat/siblings/generic.S
src_compat_libunwind_x86_64_la_LDFLAGS = $(SIBLING_LDFLAGS) -version-info 8
src_compat_libunwind_x86_64_la_DEPENDENCIES = lib/unspool/libunwind.so.8
else
noinst_LTLIBRARIES += src/compat/libunwind-aarch64.la
src_compat_libunwind_aarch64_la_SOURCES = src/compat/siblings/generic.S
src_compat_libunwind_aarch64_la_LDFLAGS = $(SIBLING_LDFLAGS) -version-info 8
src_compat_libunwind_aarch64_la_DEPENDENCIES = lib/unspool/libunwind.so.8
endif

noinst_LTLIBRARIES += src/compat/libunwind-ptrace.la
src_compat_libunwind_ptrace_la_SOURCES = src/compat/siblings/ptrace.S
src_compat_libunwind_ptrace_la_LDFLAGS = $(SIBLING_LDFLAGS) -version-info 0
src_compat_libunwind_ptrace_la_DEPENDENCIES = lib/unspool/libunwind.so.8

noinst_LTLIBRARIES += src/compat/libunwind-coredump.la
src_compat_libunwind_coredump_la_SOURCES = src/compat/siblings/coredump.S
src_compat_libunwind_coredump_la_LDFLAGS = $(SIBLING_LDFLAGS) -version-info 0
src_compat_libunwind_coredump_la_DEPENDENCIES = lib/unspool/libunwind.so.8

DROP_IN_SHARED += \
	lib/unspool/libunwind.so.8 \
	lib/unspool/libunwind-coredump.so.0 \
	lib/unspool/libunwind-ptrace.so.0 \
	lib/unspool/libunwind-$(host_cpu).so.8
DROP_IN_LINKS += \
	libunwind.so:libunwind.so.8 \
	libunwind-coredump.so:libunwind-coredump.so.0 \
	libunwind-ptrace.so:libunwind-ptrace.so.0 \
	libunwind-generic.so:libunwind-$(host_cpu).so.8 \
	libunwind-$(host_cpu).so:libunwind-$(host_cpu).so.8
endif

# One archive serves all the names, so their order on a command line does not matter.
if BUILD_STATIC
DROP_IN_STATIC += lib/unspool/libunwind.a
DROP_IN_LINKS += \
	libunwind-coredump.a:libunwind.a \
	libunwind-generic.a:libunwind.a \
	libunwind-ptrace.a:libunwind.a \
	libunwind-$(host_cpu).a:libunwind.a
endif

# By a rename, since a running program may have the old file mapped.
stage_as = $(AM_V_GEN)$(MKDIR_P) $(@D) && cp
staged = $@.new && mv -f $@.new $@
lib/unspool/libunwind.so.8: src/compat/libunwind.la
	$(stage_as) src/compat/.libs/$(@F) $(staged)
lib/unspool/libunwind-$(host_cpu).so.8: src/compat/libunwind-$(host_cpu).la
	$(stage_as) src/compat/.libs/$(@F) $(staged)
lib/unspool/libunwind-ptrace.so.0: src/compat/libunwind-ptrace.la
	$(stage_as) src/compat/.libs/$(@F) $(staged)
lib/unspool/libunwind-coredump.so.0: src/compat/libunwind-coredump.la
	$(stage_as) src/compat/.libs/$(@F) $(staged)
lib/unspool/libunwind.a: libcompat.la
	$(stage_as) .libs/libcompat.a $(staged)

$(DROP_IN_PACKAGES): src/compat/libunwind.pc.in libcompat.la Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D); package=`basename $@ .pc`; . ./libcompat.la; \
	case $$package in \
	libunwind) requires= private=$$dependency_libs ;; \
	libunwind-generic) requires=libunwind private= ;; \
	*) requires='libunwind-generic libunwind' private= ;; \
	esac; \
	$(SED) -e 's|@prefix[@]|$(prefix)|; s|@exec_prefix[@]|$(exec_prefix)|' \
		-e 's|@libdir[@]|$(libdir)|; s|@includedir[@]|$(includedir)|' \
		-e "s|@package[@]|$$package|; s|@link_name[@]|$${package#lib}|" \
		-e "s|@requires[@]|$$requires|; s|@private[@]|$$private|" \
		$(srcdir)/src/compat/libunwind.pc.in >$@

# In the folder that the shell variable `folder` names.
make_drop_in_links = for link in $(DROP_IN_LINKS); do \
	ln -sf `echo $$link | cut -d: -f2` "$$folder/$${link%:*}" || exit; done

.PHONY: drop-in install-drop-in uninstall-drop-in clean-drop-in
all-local: drop-in
drop-in: $(DROP_IN_SHARED) $(DROP_IN_STATIC) $(DROP_IN_PACKAGES)
	$(AM_V_at)folder=lib/unspool; $(make_drop_in_links)

dropinpkgconfigdir = $(pkglibdir)/pkgconfig
dropinpkgconfig_DATA = $(DROP_IN_PACKAGES)

install-exec-local: install-drop-in
install-drop-in: drop-in
	$(MKDIR_P) "$(DESTDIR)$(pkglibdir)"
	test -z "$(DROP_IN_SHARED)" || $(INSTALL_PROGRAM) $(DROP_IN_SHARED) "$(DESTDIR)$(pkglibdir)"
	test -z "$(DROP_IN_STATIC)" || $(INSTALL_DATA) $(DROP_IN_STATIC) "$(DESTDIR)$(pkglibdir)"
	folder="$(DESTDIR)$(pkglibdir)"; $(make_drop_in_links)

uninstall-local: uninstall-drop-in
uninstall-drop-in:
	for file in $(DROP_IN_SHARED) $(DROP_IN_STATIC) $(DROP_IN_LINKS); do \
		file=$${file%:*}; rm -f "$(DESTDIR)$(pkglibdir)/$${file##*/}"; done

clean-local: clean-drop-in
clean-drop-in:
	rm -rf lib/unspool

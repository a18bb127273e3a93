ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src
# -fno-plt: a trace must not enter the lazy binder, even from the static archive.
# -fno-jump-tables: with cold caches, each table is one more page and a mispredicted jump.
AM_CFLAGS = -std=gnu11 $(WARNINGS) -Wstrict-prototypes -fvisibility=hidden -fno-plt \
	-fno-jump-tables -fasynchronous-unwind-tables $(JUMP_PADDING)
AM_CXXFLAGS = $(WARNINGS)
# nodelete: hooks and other threads may still be inside a library when its user closes it.
LIBRARY_LDFLAGS = -Wl,-z,now -Wl,-z,relro -Wl,-z,nodelete
# All code is position-independent, so the archives can do with the shared libraries' objects.
%.lo: AM_LIBTOOLFLAGS = --tag=disable-static

# Each folder's Makefile.inc adds to these.
lib_LTLIBRARIES =
noinst_LTLIBRARIES = libengine.la
check_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
dist_man_MANS =
dist_doc_DATA =
EXTRA_DIST =
CLEANFILES =

# Everything below the public faces; each library holds a copy.
libengine_la_SOURCES =
# Before glibc 2.34, locks and pthread_atfork are not in libc.
libengine_la_LIBADD = -lpthread

# In the order of their code. What a thread's own trace runs comes last, beside the sections of
# common/cold.h: a fault maps 64 KiB, so the constructor's faults also serve the first trace.
include src/lines/Makefile.inc
include src/image/Makefile.inc
include src/remote/Makefile.inc
include src/ids/Makefile.inc
include src/aarch64/Makefile.inc
include src/x86_64/Makefile.inc
include src/jit/Makefile.inc
include src/common/Makefile.inc
include src/elf/Makefile.inc
include src/dwarf/Makefile.inc
include src/walk/Makefile.inc
include src/local/Makefile.inc
include src/api/Makefile.inc
include src/exceptions/Makefile.inc
include src/compat/Makefile.inc
include src/cli/Makefile.inc
include bench/Makefile.inc
include examples/Makefile.inc
include docs/Makefile.inc
include tests/Makefile.inc

# Only folders that are ours alone, and only if they are empty.
uninstall-hook:
	for folder in '$(dropinpkgconfigdir)' '$(pkglibdir)' '$(pkglibexecdir)' '$(pkgincludedir)' \
		'$(docdir)'; do rmdir "$(DESTDIR)$$folder" 2>/dev/null || true; done

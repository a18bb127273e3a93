DWARF_TESTS = tests/dwarf/pointer tests/dwarf/fde tests/dwarf/index tests/dwarf/row \
	tests/dwarf/expr
if HOST_X86_64
DWARF_TESTS += tests/dwarf/readelf
endif
check_PROGRAMS += $(DWARF_TESTS)
TESTS += $(DWARF_TESTS)
EXTRA_DIST += tests/dwarf/bytes.h tests/dwarf/spell.h

tests_dwarf_pointer_LDADD = $(ENGINE_TEST_LIBS)
tests_dwarf_fde_LDADD = $(ENGINE_TEST_LIBS)
tests_dwarf_index_LDADD = $(ENGINE_TEST_LIBS)
tests_dwarf_row_LDADD = $(ENGINE_TEST_LIBS)
tests_dwarf_expr_LDADD = $(ENGINE_TEST_LIBS)
tests_dwarf_readelf_LDADD = $(ENGINE_TEST_LIBS) -ldl

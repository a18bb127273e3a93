TESTS += tests/models/models.sh
EXTRA_DIST += tests/models/models.sh tests/models/briefs.pml tests/models/memory.pml \
	tests/models/wordmap.pml

# Only the drop-in needs these, so they stay out of the engine.
ACCESSOR_SOURCES = \
	src/space/accessors.c src/space/accessors.h \
	src/space/client.c src/space/client.h \
	src/space/search.c src/space/search.h

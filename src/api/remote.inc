libunspool_la_SOURCES += src/api/error.c src/api/remote.c

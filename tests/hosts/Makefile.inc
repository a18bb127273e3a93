EXTRA_DIST += tests/hosts/glibc.sh

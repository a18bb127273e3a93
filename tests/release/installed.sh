#!/bin/bash
# For `make installcheck`, and so `make distcheck`: uses what `make install` has put in place.
# shellcheck source=tests/release/use.sh
. "$(dirname "$0")/use.sh"
ROOT=${DESTDIR:-}
check_linking
check_commands installed
finish

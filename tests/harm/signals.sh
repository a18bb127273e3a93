#!/bin/bash
# Traces that interrupt, and are interrupted.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/fixtures.sh"

fixture fork.c
check "fork while other threads trace" ./fork
need_tool g++
FIXTURE_CC=g++ fixture storm.cc
check "a storm of signals" ./storm
finish

/* libunwind.so.8 defines every name of the four libraries, so that preloading it alone can never
 * mix our structures with the system's. The other three only forward, to names of our own: beside
 * the system's libunwind.so.8 they refuse to load. */
#pragma once
#include <unspool/libunwind.h>

#include "common/compiler.h"

#define EXPORT_ALIAS(name, target) \
    extern __typeof__(target) name EXPORT __attribute__((alias(#target))) /* NOLINT */

/* After a function that a sibling library exports too. */
#define EXPORT_FORWARDED(name) EXPORT_ALIAS(__unspool##name, name)

/* After unw_NAME, which exists under both prefixes. */
#define EXPORT_BOTH(name)                            \
    EXPORT_ALIAS(_ULx86_64_##name, _Ux86_64_##name); \
    EXPORT_FORWARDED(_Ux86_64_##name)

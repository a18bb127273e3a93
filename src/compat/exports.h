/* libunwind.so.8 defines every name of the four libraries, so that preloading it alone can never
 * mix our structures with the system's. The other three only forward, to names of our own: beside
 * the system's libunwind.so.8 they refuse to load. */
#pragma once
#include <unspool/libunwind.h>

#include "common/compiler.h"

/* In two steps, so that macros in the names are expanded. */
#define EXPORT_ALIAS(name, target) EXPORT_EXPANDED(name, target)
#define EXPORT_EXPANDED(name, target) \
    extern __typeof__(target) name EXPORT __attribute__((alias(#target))) /* NOLINT */

/* After a function that a sibling library exports too. */
#define EXPORT_FORWARDED(name) EXPORT_ALIAS(UNW_PASTE(__unspool, name), name)

/* As UNW_ARCH_OBJ, with the prefix that UNW_LOCAL_ONLY selects. */
#define LOCAL_OBJ(name) UNW_PASTE(UNW_PASTE(UNW_PASTE(_UL, UNW_TARGET), _), name)

/* After unw_NAME, which exists under both prefixes. */
#define EXPORT_BOTH(name)                              \
    EXPORT_ALIAS(LOCAL_OBJ(name), UNW_ARCH_OBJ(name)); \
    EXPORT_FORWARDED(UNW_ARCH_OBJ(name))

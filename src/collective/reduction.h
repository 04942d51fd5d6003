/* reduction.h: combining the ranks' elements, one rank after another. */
#pragma once

#include "src/collective/collective_protocol.h"

/* As PyTorch spells them. ELEMENT_OPAQUE and REDUCTIONS stand for a name that is not known. */
enum element_type element_type_named(const char *name);
enum reduction reduction_named(const char *name);

bool reduction_applies(enum reduction reduction, enum element_type type);

/* Reduces `size` bytes from each of `terms` into `total`. All are aligned for the type. */
void reduce_terms(enum reduction reduction, enum element_type type, void *total,
                  const char *const *terms, uint32_t count, size_t size);

/* evidence_readers.h: one reader for each kind of evidence, and the walk that hands files to them.
 */
#pragma once

#include "sim/evidence/datum.h"
#include "sim/evidence/evidence.h"
#include "sim/text/problems.h"

/* Reads files, and folders to any depth. Only a path that cannot be opened is an error: a file
 * that is no evidence is counted, and one that is damaged is listed. */
void evidence_read(struct evidence *evidence, const char *const *paths, size_t count,
                   struct problems *problems);
/* The same for one file's bytes, as if it were called `name`. */
void evidence_read_file(struct evidence *evidence, const char *path, const char *name);

/* `file` lives as long as the evidence. Each returns NULL, or why it is unusable in a new string.
 */
bool datum_is_dump(struct datum top);
char *dump_read(struct evidence *evidence, const char *file, uint32_t rank, struct datum top);

bool datum_is_trace(struct datum top);
bool trace_event_matters(struct datum event);
/* `rank` is the one in the file's name, or NO_RANK. */
char *profile_read(struct evidence *evidence, const char *file, uint32_t rank, struct datum top);

/* Counts it as a log if it has anything to say. `rank` is whose the file is, or NO_RANK. */
char *log_read(struct evidence *evidence, const char *path, const char *file, uint32_t rank);

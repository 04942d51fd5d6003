/* crash_report.h: if a run crashes the process or never returns, as a plugin under test may, its
 * scenario is printed first. Otherwise nobody would know which of the runs it was. */
#pragma once

#include "sim/scenario/document.h"

enum { STUCK_SECONDS = 5 };

void crash_report_install(bool is_for_plugins);
/* The scenario that is running, or NULL. */
void crash_report_set(const struct document *document);

/* Whatever calls this is not stuck. */
void crash_report_note_progress(void);
/* From `seconds` on, a run that notes no progress for STUCK_SECONDS ends the process with status 3.
 * It does nothing without plugins, and is safe in a signal handler. */
void crash_report_watch(unsigned seconds);

/* crash_report.h: if a run crashes the process, as a barrier under test may, its scenario is
 * printed first. Otherwise nobody would know which of the runs it was. */
#pragma once

#include "sim/scenario/document.h"

void crash_report_install(void);
/* The scenario that is running, or NULL. */
void crash_report_set(const struct document *document);

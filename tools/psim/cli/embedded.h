/* embedded.h: files that the build puts into the program as strings, with tools/dev/embed. */
#pragma once

extern const char STARTER_SCENARIO[];
extern const char REPORT_STYLE[];
extern const char REPORT_SCRIPT[];
extern const char PYTHON_ADAPTER[];
extern const char PYTHON_PROBE[];
extern const char PRELOAD_LIBRARY[];
extern const unsigned long PRELOAD_LIBRARY_BYTES;

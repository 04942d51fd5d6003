/* fuzz.h: what the libFuzzer targets share. */
#pragma once

#include "sim/text/problems.h"
#include "src/base/fatal.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The path of a file in memory that holds the bytes. There are two, chosen by `slot`. */
const char *fuzz_file(size_t slot, const uint8_t *bytes, size_t size);

/* Reads the bytes as data files of `format`, and checks what comes of it. The last byte chooses
 * the settings; a form feed, if any, parts the training file from the test file. */
void fuzz_corpus(const char *format, const uint8_t *bytes, size_t size);

/* Reads the bytes as a trace(FILE, COLUMN). */
void fuzz_trace(const char *column, const uint8_t *bytes, size_t size);

/* data_settings.h: what a scenario's [data] section says. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum data_format {
    FORMAT_DETECTED,
    FORMAT_CSV,
    FORMAT_LIBSVM,
    FORMAT_SLOTS,
    FORMAT_MULTISLOT,
    FORMAT_ID_SLOT,
    FORMAT_LIBFFM,
    FORMAT_COUNT
};
enum header_choice { HEADER_DETECTED, HEADER_YES, HEADER_NO };
enum decimal_mark { DECIMAL_DETECTED, DECIMAL_POINT, DECIMAL_COMMA };
enum synthetic { SYNTHETIC_UNIFORM, SYNTHETIC_TEACHER };

struct data_settings {
    char *file; /* Like every path here, absolute or NULL. */
    char *test_file;
    enum data_format format;
    enum header_choice header;
    enum decimal_mark decimal;
    char *label;
    char *ignore;
    char *slots_from;
    char *features_from;
    bool standardize;
    bool shuffle;
    enum synthetic synthetic;
    uint64_t seed;
    uint32_t rows;
    uint32_t features;
    uint32_t slots;
    uint32_t classes;
};

/* Ends with NULL. */
extern const char *const DATA_FORMAT_NAMES[];

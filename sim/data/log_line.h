/* log_line.h: what one line of a training log says: a time, a step, a rank, a progress bar. */
#pragma once

#include "sim/data/timings.h"

enum { MENTION_BYTES = 64 };

enum mention_kind { MENTION_NUMBER, MENTION_DATE, MENTION_MISSING };

/* Where the words stand in a line, and the value that goes with them. */
struct mention {
    const char *start;
    const char *end;
    enum mention_kind kind;
    char number[MENTION_BYTES];
    int64_t unit_ns;        /* Written beside the number, or 0. */
    double rest_ns;         /* The "10s" of "1min 10s". */
    bool has_doubtful_unit; /* "2m" or "1min10". */
    struct rate rate;
};

/* A progress bar's "5/100". The total is 0 if it shows none. */
struct bar_count {
    double done, total;
};

void log_line_remove_escapes(char *line);

/* The first number or date after `words`, from `from` on. */
bool log_line_find(const char *line, const char *from, const char *words, struct mention *mention);
/* Whether "nan" or the like follows the words. */
bool log_line_lacks_value(const char *line, const char *words);
/* The first number before "s/it", "it/s", "ms/step" or the like. */
bool log_line_find_pace(const char *line, struct mention *mention);

/* These three are NAN if the line has none. */
double log_line_step(const char *line);
double log_line_rank(const char *line);
/* The "3: " with which srun begins a rank's lines, and some programs a step's. */
double log_line_label(const char *line);

bool log_line_find_tqdm(const char *line, struct bar_count *progress);
bool log_line_find_keras(const char *line, struct bar_count *progress);

/* timings.h: what the readers of traces share. Each turns one file into timings; trace_file.c makes
 * a trace of them. */
#pragma once

#include "sim/data/source.h"
#include "sim/data/vocabulary.h"

/* A duration, or a moment from which the next is a duration away. */
struct timing {
    double amount;
    int64_t unit_ns; /* 0 if nothing says. */
    double step;     /* NAN if the file numbers no steps. */
    uint32_t worker;
    uint32_t part;
    uint64_t line;
};

struct timings {
    /* What is asked for. */
    const char *column;
    int64_t unit_ns;
    enum decimal_mark decimal;
    struct place place;
    struct problems *problems;
    struct part *part; /* The file to read. Its reader sets the hash. */
    uint32_t part_number;

    /* What has been found. */
    VECTOR(struct timing) list;
    struct vocabulary workers;
    bool are_moments;
    bool has_worker_column;
    bool has_rates; /* Of steps, which have been turned into times. */
    char *name;     /* Of the column, as the file spells it. */
    char *origin;   /* In words: "column step_ms". */
    struct skipped_lines skipped;
    struct text skipped_words;
};

enum table_finding { TABLE_READ, TABLE_FAULTY, TABLE_LACKS_COLUMN };

/* These report errors through `problems`. A log that never has the words is no error. */
enum table_finding timings_read_table(struct timings *timings);
void timings_read_log(struct timings *timings);
/* False, with no error, if the file is neither a profiler's trace nor TensorBoard's JSON. */
bool timings_read_json(struct timings *timings);

/* False after an error. `worker` may be NULL: then, of several files, each is a worker. */
bool timings_add(struct timings *timings, struct timing timing, const char *worker);
/* Takes over `origin`. Those of the first file are kept. */
void timings_describe(struct timings *timings, const char *name, char *origin);

/* The unit in "compute_ms", "time (ms)", "time [s]" or "time/us", or 0. */
int64_t timings_unit_in_name(const char *name);
/* "2024-01-31 10:30:00.25" and its ISO 8601 kin, in seconds. */
bool timings_parse_date(const char *text, double *seconds);

/* What frameworks call the number of a step, the likeliest first. Ends with NULL. */
extern const char *const STEP_NAMES[];
/* Likewise, the number of a worker. */
extern const char *const RANK_NAMES[];

/* timing_rates.c */
enum rate_kind { RATE_NONE, RATE_OF_STEPS, RATE_OF_OTHERS, RATE_DOUBTFUL };

struct rate {
    enum rate_kind kind;
    int64_t unit_ns; /* What it counts per. */
};

struct rate timings_rate_in_name(const char *name);
bool timings_name_is_of_time(const char *name);
/* Moves past "it/s" or "tokens per second", if the text starts so. */
struct rate timings_take_rate(const char **text);
/* Whether the text starts with a time per step, or steps per time: "ms/step", "it/s". */
bool timings_is_pace(const char *text);
/* Turns a rate of steps into a time. Of any other rate, says what is wrong, in a new string. */
char *timings_apply_rate(struct timings *timings, struct rate rate, struct timing *timing);

/* timing_gaps.c */
/* Whether the amounts are moments, by their name or their size. Warns if they may be. */
bool timings_look_like_moments(const struct timings *timings);
/* Replaces moments by the time per step between them. False after an error. */
bool timings_take_gaps(struct timings *timings, const struct parts *parts);

/* settlement.h: from what each file says to one account of the job: its size, its groups, one
 * clock, and which calls never finished. */
#pragma once

#include "sim/evidence/evidence.h"

/* Afterwards each rank's calls are in order of time, from 0, and none is CALL_RETIRED. */
void evidence_settle(struct evidence *evidence);

/* Its parts, in the order in which they run. */
void settle_deaths(struct evidence *evidence); /* settle_notes.c */
void settle_logged_calls(struct evidence *evidence);
void settle_members(struct evidence *evidence);    /* settlement.c */
void settle_calls(struct evidence *evidence);      /* settle_calls.c */
void settle_complaints(struct evidence *evidence); /* settle_notes.c */

static inline bool rank_has_unfinished(const struct recorded_rank *rank)
{
    for (size_t i = rank->calls.count; i-- > 0;)
        if (rank->calls.items[i].state == CALL_UNFINISHED) return true;
    return false;
}

/* The first of the calls that it is taken to wait in, or their count if there is none. A call that
 * others have overtaken was left to run in the background, and counts only for want of another. */
size_t rank_awaited_call(const struct recorded_rank *rank);

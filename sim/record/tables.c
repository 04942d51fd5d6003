#include "sim/record/tables.h"

#define COLUMN(row, member, type)                                                         \
    {                                                                                     \
#member, type, offsetof(struct row, member), sizeof(((struct row *)NULL)->member) \
    }

const char *const ACTIVITY_NAMES[] = {"computing", "transferring", "waiting", "down", NULL};

/* clang-format off */
const struct table_format TABLE_FORMATS[TABLE_COUNT] = {
    [TABLE_BARRIERS] = {"/barriers", sizeof(struct barrier_row), {
        COLUMN(barrier_row, opened, COLUMN_DOUBLE),
        COLUMN(barrier_row, time, COLUMN_DOUBLE),
        COLUMN(barrier_row, step, COLUMN_UINT32),
        COLUMN(barrier_row, arrived, COLUMN_UINT32),
        COLUMN(barrier_row, expected, COLUMN_UINT32),
        COLUMN(barrier_row, last_arriver, COLUMN_NODE_OR_NONE),
        COLUMN(barrier_row, phase, COLUMN_TEXT),
        COLUMN(barrier_row, timed_out, COLUMN_FLAG)}},
    [TABLE_EVENTS] = {"/events", sizeof(struct event_row), {
        COLUMN(event_row, time, COLUMN_DOUBLE),
        COLUMN(event_row, node, COLUMN_NODE),
        COLUMN(event_row, peer, COLUMN_NODE_OR_NONE),
        COLUMN(event_row, step, COLUMN_UINT32),
        COLUMN(event_row, fault, COLUMN_FAULT_OR_NONE),
        COLUMN(event_row, kind, COLUMN_TEXT),
        COLUMN(event_row, detail, COLUMN_TEXT)}},
    [TABLE_NODES] = {"/nodes", sizeof(struct node_row), {
        COLUMN(node_row, node, COLUMN_TEXT),
        COLUMN(node_row, computing, COLUMN_DOUBLE),
        COLUMN(node_row, transferring, COLUMN_DOUBLE),
        COLUMN(node_row, waiting, COLUMN_DOUBLE),
        COLUMN(node_row, down, COLUMN_DOUBLE),
        COLUMN(node_row, link_busy, COLUMN_DOUBLE),
        COLUMN(node_row, kept_waiting, COLUMN_DOUBLE),
        COLUMN(node_row, step, COLUMN_UINT32),
        COLUMN(node_row, computed, COLUMN_UINT32),
        COLUMN(node_row, applied, COLUMN_UINT32),
        COLUMN(node_row, discarded, COLUMN_UINT32),
        COLUMN(node_row, lost, COLUMN_UINT32),
        COLUMN(node_row, rolled_back, COLUMN_UINT32)}},
    [TABLE_TIMELINE] = {"/timeline", sizeof(struct span_row), {
        COLUMN(span_row, start, COLUMN_DOUBLE),
        COLUMN(span_row, end, COLUMN_DOUBLE),
        COLUMN(span_row, node, COLUMN_NODE),
        COLUMN(span_row, step, COLUMN_UINT32),
        COLUMN(span_row, activity, COLUMN_ACTIVITY),
        COLUMN(span_row, after_gap, COLUMN_FLAG)}},
    [TABLE_OVERVIEW] = {"/overview", sizeof(struct overview_row), {
        COLUMN(overview_row, start, COLUMN_DOUBLE),
        COLUMN(overview_row, end, COLUMN_DOUBLE),
        COLUMN(overview_row, computing, COLUMN_DOUBLE),
        COLUMN(overview_row, transferring, COLUMN_DOUBLE),
        COLUMN(overview_row, waiting, COLUMN_DOUBLE),
        COLUMN(overview_row, down, COLUMN_DOUBLE),
        COLUMN(overview_row, node, COLUMN_NODE)}},
    [TABLE_STEP_TIMES] = {"/step_times", sizeof(struct bin_row), {
        COLUMN(bin_row, value, COLUMN_DOUBLE),
        COLUMN(bin_row, count, COLUMN_UINT64)}},
    [TABLE_STALENESS] = {"/staleness", sizeof(struct bin_row), {
        COLUMN(bin_row, value, COLUMN_DOUBLE),
        COLUMN(bin_row, count, COLUMN_UINT64)}},
    [TABLE_GOODPUT] = {"/goodput", sizeof(struct goodput_row), {
        COLUMN(goodput_row, start, COLUMN_DOUBLE),
        COLUMN(goodput_row, useful, COLUMN_DOUBLE),
        COLUMN(goodput_row, rows, COLUMN_UINT64),
        COLUMN(goodput_row, node, COLUMN_NODE),
        COLUMN(goodput_row, threads, COLUMN_UINT32)}, .is_optional = true},
    [TABLE_PROGRESS] = {"/progress", sizeof(struct progress_row), {
        COLUMN(progress_row, start, COLUMN_DOUBLE),
        COLUMN(progress_row, end, COLUMN_DOUBLE),
        COLUMN(progress_row, trainers, COLUMN_DOUBLE),
        COLUMN(progress_row, applied, COLUMN_UINT64)}, .is_optional = true},
};
/* clang-format on */

struct table_format sparse_table_format(uint32_t width)
{
    return (struct table_format){
        "/snapshots/sparse/" SPARSE_TABLE_NAME,
        sparse_row_size(width),
        {COLUMN(sparse_row, snapshot, COLUMN_UINT64),
         COLUMN(sparse_row, id, COLUMN_UINT64),
         {"row", COLUMN_FLOATS, offsetof(struct sparse_row, row), width * sizeof(float)}}};
}

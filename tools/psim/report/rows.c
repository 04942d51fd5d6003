#include "tools/psim/report/report.h"

enum { SLICE_ROWS = 4096 };

bool report_scan(struct record *record, enum record_table table,
                 void (*visit)(void *context, const void *row, uint64_t index), void *context)
{
    const size_t row_size = TABLE_FORMATS[table].row_size;
    const uint64_t total = record->row_counts[table];
    char *rows = memory_zeroed(SLICE_ROWS, row_size);
    bool is_read = true;
    for (uint64_t first = 0; is_read && first < total; first += SLICE_ROWS) {
        const size_t count = (size_t)MIN(total - first, (uint64_t)SLICE_ROWS);
        is_read = record_read_rows(record, table, first, count, rows);
        for (size_t i = 0; is_read && i < count; i++)
            visit(context, rows + i * row_size, first + i);
    }
    free(rows);
    return is_read;
}

json_t *report_node_name(const struct record *record, int32_t node)
{
    return json_node(&record->cluster, node < 0 ? NO_NODE : (uint32_t)node);
}

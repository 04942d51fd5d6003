#include "sim/record/reader.h"

#include "sim/observe/listener.h"
#include "sim/record/datasets.h"
#include "sim/record/subprocess.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct record_file {
    hid_t id;
    struct problems *problems;
    bool is_damaged;
    struct dataset_view tables[TABLE_COUNT];
    struct dataset_view sparse;
    VECTOR(struct dataset_view) variables;
};

bool record_damaged(struct record *record, const char *what)
{
    if (!record->file->is_damaged)
        problems_error(record->file->problems, (struct place){record->path, 0},
                       "is a damaged record: %s cannot be read", what);
    record->file->is_damaged = true;
    return false;
}

static bool bears_psim_mark(hid_t file)
{
    return H5Aexists(file, "format_version") > 0 && H5Aexists(file, "psim_version") > 0;
}

bool record_is_one(const char *path)
{
    const hid_t file = hdf_open(path);
    const bool is_one = bears_psim_mark(file);
    hdf_close(file);
    return is_one;
}

static bool open_file(struct record *record)
{
    struct record_file *file = record->file;
    const struct place place = {record->path, 0};
    struct stat status;
    if (stat(record->path, &status) != 0 || access(record->path, R_OK) != 0) {
        problems_error(file->problems, place, "cannot be read: %s", strerror(errno));
        return false;
    }
    const bool is_ordinary = S_ISREG(status.st_mode);
    if (is_ordinary) file->id = hdf_open(record->path);
    if (is_ordinary && H5Aexists(file->id, "psim_version") < 0 && H5Fis_hdf5(record->path) > 0)
        return record_damaged(record, "its structure");
    if (!bears_psim_mark(file->id)) {
        problems_error(file->problems, place, "is not a psim record");
        return false;
    }
    uint32_t version = 0;
    if (!hdf_get_number(file->id, "format_version", &version) || version == 0)
        return record_damaged(record, "format_version");
    if (version <= RECORD_FORMAT_VERSION) return true;
    problems_error(file->problems, place,
                   "is from a newer psim: its format version is %u, and this one reads up to %d",
                   version, RECORD_FORMAT_VERSION);
    return false;
}

static bool read_text(struct record *record, const char *name, char **text)
{
    *text = hdf_get_text(record->file->id, name);
    return *text || record_damaged(record, name);
}

static bool read_json(struct record *record, const char *name, json_type type, json_t **value)
{
    char *text = hdf_get_text(record->file->id, name);
    *value = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return (*value && json_typeof(*value) == type) || record_damaged(record, name);
}

static bool read_node_count(struct record *record, const char *name, uint32_t *count)
{
    return (hdf_get_number(record->file->id, name, count) && *count <= NODES_MAX) ||
           record_damaged(record, name);
}

static bool read_result(struct record *record)
{
    json_t *summary = NULL;
    const bool is_read = read_json(record, "summary", JSON_OBJECT, &summary);
    if (is_read) record->result = result_from_json(summary, &record->cluster);
    json_decref(summary);
    return is_read;
}

static bool read_attributes(struct record *record)
{
    return read_text(record, "psim_version", &record->psim_version) &&
           read_text(record, "scenario", &record->scenario) &&
           read_text(record, "scenario_file", &record->scenario_file) &&
           read_text(record, "scenario_source", &record->scenario_source) &&
           read_node_count(record, "servers", &record->cluster.servers) &&
           read_node_count(record, "trainers", &record->cluster.trainers) &&
           read_node_count(record, "heters", &record->cluster.heters) &&
           (H5Aexists(record->file->id, "managers") == 0 ||
            (read_node_count(record, "standbys", &record->cluster.standbys) &&
             read_node_count(record, "managers", &record->cluster.managers))) &&
           read_json(record, "faults", JSON_ARRAY, &record->faults) &&
           (H5Aexists(record->file->id, "summary") == 0 || read_result(record));
}

/* HDF5 keeps their text in a heap that has no checksum, and crashes or spins on a damaged one. */
static bool try_attributes(void *record)
{
    return !open_file(record) || read_attributes(record);
}

/* The first one read says how many snapshots there are. */
static void *read_per_snapshot(struct record *record, const char *path, hid_t type)
{
    struct dataset_view view;
    bool ok = view_open(&view, record->file->id, path, H5Tcopy(type)) && view.rank == 1;
    if (ok && !record->snapshots.update) record->snapshots.count = view.sizes[0];
    ok = ok && view.sizes[0] == record->snapshots.count;
    void *values = ok ? memory_zeroed(view.sizes[0], H5Tget_size(type)) : NULL;
    if (!ok || !view_read(&view, 0, view.sizes[0], values)) record_damaged(record, path);
    view_close(&view);
    return values;
}

static bool read_snapshots(struct record *record)
{
    record->snapshots.update = read_per_snapshot(record, "/snapshots/update", H5T_NATIVE_UINT32);
    record->snapshots.generation =
        read_per_snapshot(record, "/snapshots/generation", H5T_NATIVE_UINT32);
    record->snapshots.time = read_per_snapshot(record, "/snapshots/time", H5T_NATIVE_DOUBLE);
    record->snapshots.loss = read_per_snapshot(record, "/snapshots/loss", H5T_NATIVE_DOUBLE);
    if (record->result && record->snapshots.count == 0) record_damaged(record, "/snapshots");
    return !record->file->is_damaged;
}

static herr_t open_variable(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    struct record *record = context;
    if (link->type != H5L_TYPE_HARD) return -1;
    VECTOR_PUSH(record->file->variables, (struct dataset_view){0});
    struct dataset_view *view = &record->file->variables.items[record->variables.count];
    if (!view_open(view, group, name, H5Tcopy(H5T_NATIVE_FLOAT)) ||
        view->sizes[0] != record->snapshots.count ||
        view->sizes[1] > PARAMETERS_MAX / view->sizes[2])
        return -1;
    VECTOR_PUSH(record->variables,
                (struct record_variable){text_copy(name), (uint32_t)view->sizes[1],
                                         (uint32_t)view->sizes[2]});
    return 0;
}

static bool open_variables(struct record *record)
{
    static const char path[] = "/snapshots/parameters";
    const hid_t group = H5Gopen2(record->file->id, path, H5P_DEFAULT);
    const hid_t creation = H5Gget_create_plist(group);
    unsigned keeps_order = 0; /* h5repack forgets it. */
    H5Pget_link_creation_order(creation, &keeps_order);
    const bool ok = H5Literate(group, keeps_order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC,
                               NULL, open_variable, record) >= 0;
    hdf_close(creation);
    hdf_close(group);
    return ok || record_damaged(record, path);
}

static bool open_tables(struct record *record)
{
    struct record_file *file = record->file;
    for (size_t t = 0; t < TABLE_COUNT; t++) {
        if (TABLE_FORMATS[t].is_optional &&
            H5Lexists(file->id, TABLE_FORMATS[t].path, H5P_DEFAULT) == 0)
            continue;
        if (!view_open_table(&file->tables[t], file->id, &TABLE_FORMATS[t]))
            return record_damaged(record, TABLE_FORMATS[t].path);
        record->row_counts[t] = file->tables[t].sizes[0];
    }
    const uint64_t node_rows = record->row_counts[TABLE_NODES];
    if ((record->result || node_rows > 0) && node_rows != cluster_size(&record->cluster))
        return record_damaged(record, TABLE_FORMATS[TABLE_NODES].path);
    const char *path = sparse_table_format(0).path;
    if (H5Lexists(file->id, path, H5P_DEFAULT) == 0) return true;
    record->sparse_width = column_width(file->id, path, "row");
    const struct table_format format = sparse_table_format(record->sparse_width);
    if (record->sparse_width == 0 || !view_open_table(&file->sparse, file->id, &format))
        return record_damaged(record, path);
    record->sparse_row_count = file->sparse.sizes[0];
    return true;
}

struct record *record_open(const char *path, struct problems *problems)
{
    struct record *record = NEW(struct record);
    record->path = text_copy(path);
    record->file = NEW(struct record_file);
    *record->file = (struct record_file){.id = H5I_INVALID_HID, .problems = problems};
    const bool has_attributes = passes_in_subprocess(try_attributes, record);
    if (open_file(record) && (has_attributes || record_damaged(record, "its attributes")) &&
        read_attributes(record) && read_snapshots(record) && open_variables(record) &&
        open_tables(record))
        return record;
    record_close(record);
    return NULL;
}

void record_close(struct record *record)
{
    if (!record) return;
    struct record_file *file = record->file;
    for (size_t t = 0; t < TABLE_COUNT; t++) view_close(&file->tables[t]);
    for (size_t v = 0; v < file->variables.count; v++) view_close(&file->variables.items[v]);
    free(file->variables.items);
    view_close(&file->sparse);
    hdf_close(file->id);
    free(file);
    for (size_t v = 0; v < record->variables.count; v++) free(record->variables.items[v].name);
    free(record->variables.items);
    free(record->snapshots.update);
    free(record->snapshots.generation);
    free(record->snapshots.time);
    free(record->snapshots.loss);
    json_decref(record->faults);
    result_destroy(record->result);
    free(record->scenario_source);
    free(record->scenario_file);
    free(record->scenario);
    free(record->psim_version);
    free(record->path);
    free(record);
}

static bool is_within(const unsigned char *cell, int64_t least, size_t end)
{
    int32_t number = 0;
    memcpy(&number, cell, sizeof number);
    return number >= least && number < (int64_t)end;
}

static bool is_sound(const struct record *record, const struct column *column,
                     const unsigned char *cell)
{
    switch (column->type) {
    case COLUMN_NODE: return is_within(cell, 0, cluster_size(&record->cluster));
    case COLUMN_NODE_OR_NONE: return is_within(cell, -1, cluster_size(&record->cluster));
    case COLUMN_FAULT_OR_NONE: return is_within(cell, -1, json_array_size(record->faults));
    case COLUMN_TEXT: return cell[column->size - 1] == 0;
    case COLUMN_FLAG: return *cell <= 1;
    case COLUMN_ACTIVITY: return *cell < CATEGORY_ABSENT;
    default: return true;
    }
}

bool record_read_rows(struct record *record, enum record_table table, uint64_t first, size_t count,
                      void *rows)
{
    const struct table_format *format = &TABLE_FORMATS[table];
    bool ok = view_read(&record->file->tables[table], first, count, rows);
    for (size_t i = 0; ok && i < count; i++)
        for (const struct column *column = format->columns; ok && column->name; column++)
            ok = is_sound(record, column,
                          (const unsigned char *)rows + i * format->row_size + column->offset);
    return ok || record_damaged(record, format->path);
}

void *record_read_table(struct record *record, enum record_table table)
{
    void *rows = memory_zeroed(record->row_counts[table], TABLE_FORMATS[table].row_size);
    if (record_read_rows(record, table, 0, record->row_counts[table], rows)) return rows;
    free(rows);
    return NULL;
}

bool record_check_tables(struct record *record)
{
    enum { BLOCK_ROWS = 16384 };
    bool ok = true;
    for (enum record_table table = 0; ok && table < TABLE_COUNT; table++) {
        const uint64_t count = record->row_counts[table];
        void *rows = memory_zeroed(MIN(count, BLOCK_ROWS), TABLE_FORMATS[table].row_size);
        for (uint64_t first = 0; ok && first < count; first += BLOCK_ROWS)
            ok = record_read_rows(record, table, first, MIN(count - first, BLOCK_ROWS), rows);
        free(rows);
    }
    return ok;
}

const struct record_variable *record_find_variable(const struct record *record, const char *name)
{
    for (size_t v = 0; v < record->variables.count; v++)
        if (strcmp(record->variables.items[v].name, name) == 0) return &record->variables.items[v];
    return NULL;
}

bool record_read_variable(struct record *record, const struct record_variable *variable,
                          size_t snapshot, float *values)
{
    return view_read(&record->file->variables.items[variable - record->variables.items], snapshot,
                     1, values) ||
           record_damaged(record, "/snapshots/parameters");
}

bool record_read_sparse_rows(struct record *record, uint64_t first, size_t count, void *rows)
{
    return view_read(&record->file->sparse, first, count, rows) ||
           record_damaged(record, "/snapshots/sparse");
}

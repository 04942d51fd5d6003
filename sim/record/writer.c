#include "sim/record/writer.h"

#include "sim/record/reader.h"
#include "sim/record/schema.h"
#include "sim/record/staging_file.h"
#include "sim/system/clock.h"
#include "src/base/duration.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Copying a staging_file of any size takes at most a twentieth of the time, and 20 MB/s of the
 * disk. */
#define LEAST_REST_NS (250 * MILLISECOND)
enum { REST_PER_COPY = 20, REST_NS_PER_BYTE = 50 };

static const char ADVICE[] = "raise [record] every, or run with -o none";

struct writer {
    struct writer_setup setup;
    struct staging_file staging_file;
    hid_t file;
    struct series series[SERIES_COUNT];
    VECTOR(struct series) variables;
    uint64_t variable_floats;
    struct sparse_row *sparse_row;
    uint64_t snapshots;
    uint64_t bytes;
    bool has_news;
    int64_t due_ns;
    char *failure;
    enum exit_status status;
};

static void fail(struct writer *writer, enum exit_status status, char *message)
{
    if (writer->failure) {
        free(message);
        return;
    }
    writer->failure = message;
    writer->status = status;
}

static void fail_to_write(struct writer *writer, enum exit_status status)
{
    fail(writer, status,
         text_format("cannot write the record: %s", errno ? strerror(errno) : "HDF5 has failed"));
}

/* HDF5 gives no cause for a failure, but leaves the system's in errno. */
#define ATTEMPT(writer, action)                                                       \
    do {                                                                              \
        errno = 0;                                                                    \
        if (!(writer)->failure && !(action)) fail_to_write(writer, EXIT_ENVIRONMENT); \
    } while (0)

/* An empty file has nothing to lose, and mktemp(1) leaves one. */
static void guard_target(struct writer *writer)
{
    const char *path = writer->setup.path;
    struct stat status;
    if (stat(path, &status) != 0) return;
    if (!S_ISREG(status.st_mode))
        fail(writer, EXIT_BAD_INPUT,
             text_format("is %s; give -o a file's name, or `none`",
                         S_ISDIR(status.st_mode) ? "a folder" : "not an ordinary file"));
    else if (access(path, R_OK | W_OK) != 0)
        fail_to_write(writer, EXIT_ENVIRONMENT);
    else if (status.st_size > 0 && !record_is_one(path))
        fail(writer, EXIT_BAD_INPUT,
             text_copy("is not a psim record, or is a damaged one, so it will not be overwritten; "
                       "remove it, or choose another path with -o"));
}

static void publish(struct writer *writer)
{
    if (!writer->failure && !staging_file_is_at_target(&writer->staging_file)) guard_target(writer);
    ATTEMPT(writer, staging_file_publish(&writer->staging_file));
}

static void flush_series(struct writer *writer)
{
    for (size_t s = 0; s < SERIES_COUNT; s++) ATTEMPT(writer, series_flush(&writer->series[s]));
    for (size_t v = 0; v < writer->variables.count; v++)
        ATTEMPT(writer, series_flush(&writer->variables.items[v]));
}

static void bring_up_to_date(struct writer *writer)
{
    const int64_t began_ns = monotonic_ns();
    flush_series(writer);
    ATTEMPT(writer, H5Fflush(writer->file, H5F_SCOPE_LOCAL) >= 0);
    publish(writer);
    const int64_t now_ns = monotonic_ns();
    const int64_t rest_ns =
        MAX(REST_PER_COPY * (now_ns - began_ns), REST_NS_PER_BYTE * (int64_t)writer->bytes);
    /* What little the first copy costs says nothing about the next. */
    writer->due_ns = now_ns + MAX(LEAST_REST_NS, writer->snapshots > 0 ? rest_ns : 0);
    writer->has_news = false;
}

static void add_variable(struct writer *writer, const char *name, uint64_t rows, uint64_t columns)
{
    struct series series = {0};
    ATTEMPT(writer,
            record_add_variable(&series, writer->file, name,
                                writer->setup.description->expected_snapshots, rows, columns));
    VECTOR_PUSH(writer->variables, series);
    writer->variable_floats += rows * columns;
}

static void begin_file(struct writer *writer)
{
    const struct writer_setup *setup = &writer->setup;
    if (!staging_file_create(&writer->staging_file, setup->path))
        fail_to_write(writer, exit_status_of_errno(errno));
    ATTEMPT(writer, (writer->file = hdf_create(writer->staging_file.name)) >= 0);
    staging_file_hide(&writer->staging_file);
    ATTEMPT(writer,
            record_lay_out(writer->file, setup->description, setup->source, writer->series));
    const struct model *model = setup->description->model;
    for (uint32_t v = 0; model && v < model->variable_count; v++)
        add_variable(writer, model->variables[v].name, model->variables[v].rows,
                     model->variables[v].columns);
    bring_up_to_date(writer);
}

struct writer *writer_open(struct writer_setup setup, struct problems *problems)
{
    struct writer *writer = NEW(struct writer);
    *writer =
        (struct writer){.setup = setup, .staging_file.descriptor = -1, .file = H5I_INVALID_HID};
    writer->sparse_row = memory_zeroed(
        1, sparse_row_size(setup.description->model ? setup.description->model->embedding : 0));
    const double bytes = record_snapshot_bytes(setup.description);
    if (bytes > (double)setup.most_bytes)
        fail(writer, EXIT_BAD_INPUT,
             text_format("the snapshots would take %.4gGB, and a record is limited to %gGB; %s",
                         bytes / 1e9, (double)setup.most_bytes / 1e9, ADVICE));
    guard_target(writer);
    if (!writer->failure) begin_file(writer);
    if (!writer->failure) return writer;
    writer_close(writer, problems);
    return NULL;
}

static void add_to(struct writer *writer, struct series *series, const void *row)
{
    writer->has_news = true;
    writer->bytes += series->row_size;
    if (writer->bytes > writer->setup.most_bytes)
        fail(writer, EXIT_BAD_INPUT,
             text_format("the record has reached its limit of %gGB; %s",
                         (double)writer->setup.most_bytes / 1e9, ADVICE));
    ATTEMPT(writer, series_add(series, row));
}

static void add(struct writer *writer, size_t series, const void *row)
{
    add_to(writer, &writer->series[series], row);
}

static void add_own_variables(struct writer *writer, const struct payload *values)
{
    const char *name = payload_text(values);
    for (uint32_t i = 0; i + 1 < values->shape.ids; i += 2, name += strlen(name) + 1)
        add_variable(writer, name, payload_ids(values)[i], payload_ids(values)[i + 1]);
}

void writer_add_row(struct writer *writer, enum record_table table, const void *row)
{
    add(writer, table, row);
}

void writer_add_snapshot(struct writer *writer, const struct snapshot *snapshot)
{
    const struct model *model = writer->setup.description->model;
    if (!model && snapshot->all && writer->snapshots == 0) add_own_variables(writer, snapshot->all);
    if (writer->variable_floats > (snapshot->all ? snapshot->all->shape.dense : 0)) return;
    add(writer, SERIES_UPDATE, &(int64_t){snapshot->update});
    add(writer, SERIES_GENERATION, &(int64_t){snapshot->generation});
    add(writer, SERIES_TIME, &(double){time_seconds(snapshot->time_ns)});
    add(writer, SERIES_LOSS, &snapshot->loss);
    for (size_t v = 0, offset = 0; snapshot->all && v < writer->variables.count; v++) {
        add_to(writer, &writer->variables.items[v], payload_dense(snapshot->all) + offset);
        offset += writer->variables.items[v].row_size / sizeof(float);
    }
    for (size_t k = 0; model && snapshot->new_rows && k < snapshot->new_rows->shape.ids; k++) {
        writer->sparse_row->snapshot = writer->snapshots;
        writer->sparse_row->id = payload_ids(snapshot->new_rows)[k];
        memcpy(writer->sparse_row->row, payload_rows(snapshot->new_rows) + k * model->embedding,
               model->embedding * sizeof(float));
        add(writer, SERIES_SPARSE, writer->sparse_row);
    }
    writer->snapshots++;
}

void writer_add_summary(struct writer *writer, const char *summary)
{
    ATTEMPT(writer, hdf_put_text(writer->file, "summary", summary));
}

bool writer_tend(struct writer *writer)
{
    if (writer->has_news && monotonic_ns() >= writer->due_ns) bring_up_to_date(writer);
    return !writer->failure;
}

bool writer_close(struct writer *writer, struct problems *problems)
{
    flush_series(writer);
    ATTEMPT(writer, H5Fflush(writer->file, H5F_SCOPE_LOCAL) >= 0);
    bool is_closed = true;
    for (size_t s = 0; s < SERIES_COUNT; s++) is_closed &= series_close(&writer->series[s]);
    for (size_t v = 0; v < writer->variables.count; v++)
        is_closed &= series_close(&writer->variables.items[v]);
    free(writer->variables.items);
    is_closed &= hdf_close(writer->file);
    if (!is_closed) fail_to_write(writer, EXIT_ENVIRONMENT);
    publish(writer);
    staging_file_close(&writer->staging_file);

    const bool ok = !writer->failure;
    if (!ok)
        (writer->status == EXIT_BAD_INPUT ? problems_error : problems_environment)(
            problems, (struct place){writer->setup.path, 0}, "%s", writer->failure);
    free(writer->failure);
    free(writer->sparse_row);
    free(writer);
    return ok;
}

#include "sim/record/schema.h"

#include "sim/fields/json.h"

#include <string.h>

double record_snapshot_bytes(const struct description *description)
{
    const uint64_t floats = description->model ? description->model->parameter_count : 0;
    return (double)description->expected_snapshots * (double)(floats * sizeof(float));
}

/* Takes over `value`. */
static bool put_json(hid_t file, const char *name, json_t *value)
{
    char *text = json_print(value);
    const bool ok = hdf_put_text(file, name, text);
    free(text);
    json_decref(value);
    return ok;
}

static json_t *list_inputs(const struct description *description)
{
    json_t *list = json_array();
    for (size_t i = 0; i < description->input_count; i++)
        json_array_append_new(list,
                              json_pack("{so so}", "path", json_text(description->inputs[i].path),
                                        "hash", json_digest(description->inputs[i].hash)));
    return list;
}

static json_t *list_faults(const struct description *description)
{
    json_t *list = json_array();
    for (size_t i = 0; i < description->fault_count; i++) {
        const struct fault *fault = &description->faults[i];
        json_array_append_new(list,
                              json_pack("{so ss so}", "name", json_text(fault->name), "kind",
                                        FAULT_NAMES[fault->kind], "line", json_count(fault->line)));
    }
    return list;
}

static bool put_attributes(hid_t file, const struct description *description, const char *source)
{
    const struct document *document = description->replay;
    char *resolved = document ? document_print(document) : text_copy("");
    const bool ok = hdf_put_number(file, "format_version", RECORD_FORMAT_VERSION) &&
                    hdf_put_text(file, "psim_version", PACKAGE_VERSION) &&
                    hdf_put_text(file, "scenario", resolved) &&
                    hdf_put_text(file, "scenario_file", document ? document->path : "") &&
                    hdf_put_text(file, "scenario_source", source) &&
                    put_json(file, "input_hashes", list_inputs(description)) &&
                    put_json(file, "faults", list_faults(description)) &&
                    hdf_put_number(file, "servers", description->cluster.servers) &&
                    hdf_put_number(file, "trainers", description->cluster.trainers) &&
                    hdf_put_number(file, "heters", description->cluster.heters) &&
                    hdf_put_number(file, "standbys", description->cluster.standbys) &&
                    hdf_put_number(file, "managers", description->cluster.managers);
    free(resolved);
    return ok;
}

static bool create_group(hid_t file, const char *path)
{
    const hid_t group = hdf_create_group(file, path);
    return group >= 0 && hdf_close(group);
}

static bool create_table(struct series *series, hid_t file, const struct table_format *format,
                         uint64_t expected_rows)
{
    return series_create(series, file, format->path,
                         (struct series_shape){hdf_row_type(format), 1, {expected_rows}});
}

static bool create_tables(struct series *series, hid_t file, const struct description *description)
{
    const uint64_t nodes = cluster_size(&description->cluster);
    const uint64_t expected_rows[TABLE_COUNT] = {
        [TABLE_BARRIERS] = 2 * (uint64_t)description->expected_steps,
        [TABLE_EVENTS] = nodes + description->expected_steps / 4,
        [TABLE_NODES] = nodes,
        [TABLE_TIMELINE] = 512,
        [TABLE_OVERVIEW] = 256,
        [TABLE_GOODPUT] = description->cluster.trainers,
        [TABLE_PROGRESS] = 512};
    bool ok = true;
    for (size_t t = 0; ok && t < TABLE_COUNT; t++)
        ok = create_table(&series[t], file, &TABLE_FORMATS[t], expected_rows[t]);
    return ok;
}

static bool create_column(struct series *series, hid_t file, const char *path, hid_t type,
                          const struct description *description)
{
    return series_create(
        series, file, path,
        (struct series_shape){H5Tcopy(type), 1, {description->expected_snapshots}});
}

bool record_add_variable(struct series *series, hid_t file, const char *name, uint64_t snapshots,
                         uint64_t rows, uint64_t columns)
{
    static const char folder[] = "/snapshots/parameters/";
    char *path = text_format("%s%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash, '/'));) *slash = '|';
    const bool ok = series_create(series, file, path,
                                  (struct series_shape){H5Tcopy(H5T_NATIVE_FLOAT),
                                                        columns == 1 ? 2 : 3,
                                                        {snapshots, rows, columns}});
    free(path);
    return ok;
}

static bool create_parameters(struct series *series, hid_t file,
                              const struct description *description)
{
    const struct model *model = description->model;
    const bool ok =
        create_group(file, "/snapshots/parameters") && create_group(file, "/snapshots/sparse");
    if (!ok || !model || model->embedding == 0) return ok;
    const struct table_format sparse = sparse_table_format(model->embedding);
    return create_table(&series[SERIES_SPARSE], file, &sparse, 1024);
}

bool record_lay_out(hid_t file, const struct description *description, const char *source,
                    struct series series[SERIES_COUNT])
{
    return put_attributes(file, description, source) && create_tables(series, file, description) &&
           create_group(file, "/snapshots") &&
           create_column(&series[SERIES_UPDATE], file, "/snapshots/update", H5T_NATIVE_INT64,
                         description) &&
           create_column(&series[SERIES_GENERATION], file, "/snapshots/generation",
                         H5T_NATIVE_INT64, description) &&
           create_column(&series[SERIES_TIME], file, "/snapshots/time", H5T_NATIVE_DOUBLE,
                         description) &&
           create_column(&series[SERIES_LOSS], file, "/snapshots/loss", H5T_NATIVE_DOUBLE,
                         description) &&
           create_parameters(series, file, description);
}

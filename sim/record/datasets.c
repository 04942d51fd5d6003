#include "sim/record/datasets.h"

static bool has_chunks(const struct dataset_view *view, const hsize_t *chunk)
{
    hsize_t at[HDF_RANK_MAX];
    for (at[0] = 0; at[0] < view->sizes[0]; at[0] += chunk[0])
        for (at[1] = 0; at[1] < view->sizes[1]; at[1] += chunk[1])
            for (at[2] = 0; at[2] < view->sizes[2]; at[2] += chunk[2]) {
                hsize_t bytes = 0;
                if (H5Dget_chunk_storage_size(view->id, at, &bytes) < 0 || bytes == 0) return false;
            }
    return true;
}

static bool is_stored_whole(const struct dataset_view *view)
{
    const hid_t creation = H5Dget_create_plist(view->id);
    hsize_t chunk[HDF_RANK_MAX] = {1, 1, 1};
    const bool is_chunked = H5Pget_chunk(creation, view->rank, chunk) == view->rank;
    hdf_close(creation);
    if (is_chunked) return has_chunks(view, chunk);
    return view->sizes[0] == 0 || H5Dget_storage_size(view->id) > 0;
}

bool view_open(struct dataset_view *view, hid_t parent, const char *path, hid_t type)
{
    *view = (struct dataset_view){H5Dopen2(parent, path, H5P_DEFAULT), type, 0, {1, 1, 1}};
    const hid_t space = H5Dget_space(view->id);
    view->rank = H5Sget_simple_extent_ndims(space);
    const bool has_shape = view->rank >= 1 && view->rank <= HDF_RANK_MAX &&
                           H5Sget_simple_extent_dims(space, view->sizes, NULL) >= 0 &&
                           view->sizes[1] > 0 && view->sizes[2] > 0;
    hdf_close(space);
    return has_shape && is_stored_whole(view);
}

bool view_open_table(struct dataset_view *view, hid_t file, const struct table_format *format)
{
    bool ok = view_open(view, file, format->path, hdf_row_type(format)) && view->rank == 1;
    const hid_t stored = H5Dget_type(view->id);
    for (const struct column *column = format->columns; ok && column->name; column++)
        ok = H5Tget_member_index(stored, column->name) >= 0;
    hdf_close(stored);
    return ok;
}

void view_close(struct dataset_view *view)
{
    if (view->id == 0) return;
    hdf_close(view->id);
    hdf_close(view->type);
    *view = (struct dataset_view){0};
}

bool view_read(const struct dataset_view *view, uint64_t first, uint64_t count, void *rows)
{
    return hdf_read((struct hdf_rows){view->id, view->type, first, count}, rows);
}

uint32_t column_width(hid_t file, const char *path, const char *column)
{
    const hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    const hid_t row = H5Dget_type(dataset);
    const int index = H5Tget_member_index(row, column);
    const hid_t array = index < 0 ? H5I_INVALID_HID : H5Tget_member_type(row, (unsigned)index);
    hsize_t width = 0;
    if (H5Tget_array_ndims(array) == 1) H5Tget_array_dims2(array, &width);
    hdf_close(array);
    hdf_close(row);
    hdf_close(dataset);
    return width <= UINT32_MAX ? (uint32_t)width : 0;
}

#include "sim/record/series.h"

#include "src/base/memory.h"

#include <string.h>

/* A chunk takes its whole size in the file, however few rows it holds. */
enum { CHUNK_BYTES_MAX = 256 * 1024, CHUNK_BYTES_MIN = 1024 };

static hsize_t divide_up(hsize_t whole, hsize_t part)
{
    return (whole + part - 1) / part;
}

static void choose_chunk(const struct series_shape *shape, size_t row_size, hsize_t *chunk)
{
    hsize_t room = MAX(1, CHUNK_BYTES_MAX / H5Tget_size(shape->type));
    for (int d = shape->rank - 1; d >= 0; d--) {
        const hsize_t size =
            d > 0 ? shape->sizes[d] : MAX(shape->sizes[0], divide_up(CHUNK_BYTES_MIN, row_size));
        chunk[d] = divide_up(size, divide_up(size, room));
        room = chunk[d] < size ? 1 : room / size;
    }
}

bool series_create(struct series *series, hid_t file, const char *path, struct series_shape shape)
{
    *series = (struct series){.shape = shape, .row_size = H5Tget_size(shape.type)};
    if (series->row_size == 0) return false;
    for (int d = 1; d < shape.rank; d++) series->row_size *= shape.sizes[d];
    hsize_t chunk[HDF_RANK_MAX] = {0};
    choose_chunk(&shape, series->row_size, chunk);
    series->capacity = chunk[0];
    if (series->capacity > 1) series->rows = memory_resize(NULL, chunk[0], series->row_size);
    series->shape.sizes[0] = 0;
    shape.sizes[0] = H5S_UNLIMITED;

    const hid_t space = H5Screate_simple(shape.rank, series->shape.sizes, shape.sizes);
    const hid_t stored_type = H5Tcopy(shape.type);
    if (H5Tget_class(stored_type) == H5T_COMPOUND) H5Tpack(stored_type);
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, shape.rank, chunk);
    H5Pset_fletcher32(creation);
    H5Pset_obj_track_times(creation, false);
    series->dataset =
        H5Dcreate2(file, path, stored_type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    hdf_close(creation);
    hdf_close(stored_type);
    hdf_close(space);
    return series->dataset >= 0;
}

static bool append(struct series *series, const void *rows, size_t count)
{
    const struct hdf_rows target = {series->dataset, series->shape.type, series->shape.sizes[0],
                                    count};
    series->shape.sizes[0] += count;
    return H5Dset_extent(series->dataset, series->shape.sizes) >= 0 && hdf_write(target, rows);
}

bool series_add(struct series *series, const void *row)
{
    if (!series->rows) return append(series, row, 1);
    memcpy(series->rows + series->count++ * series->row_size, row, series->row_size);
    return series->count < series->capacity || series_flush(series);
}

bool series_flush(struct series *series)
{
    const size_t count = series->count;
    series->count = 0;
    return count == 0 || append(series, series->rows, count);
}

bool series_close(struct series *series)
{
    if (series->shape.rank == 0) return true;
    const bool ok = hdf_close(series->dataset);
    hdf_close(series->shape.type);
    free(series->rows);
    *series = (struct series){0};
    return ok;
}

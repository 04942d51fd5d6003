#include "sim/record/hdf.h"

#include "sim/text/text.h"

static hid_t access_list(void)
{
    /* Its exit handler crashes after a file has failed to close. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    /* A record is never changed once it has a name, and many cluster file systems cannot lock. */
    H5Pset_file_locking(list, false, true);
    return list;
}

hid_t hdf_create(const char *path)
{
    const hid_t access = access_list();
    /* The 1.8 format has checksums on its structure. A later one marks a file as open for writing,
     * and a copy with that mark cannot be read. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_obj_track_times(creation, false);
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    hdf_close(creation);
    hdf_close(access);
    return file;
}

hid_t hdf_open(const char *path)
{
    const hid_t access = access_list();
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    hdf_close(access);
    return file;
}

hid_t hdf_create_group(hid_t file, const char *path)
{
    const hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(creation, false);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    const hid_t group = H5Gcreate2(file, path, H5P_DEFAULT, creation, H5P_DEFAULT);
    hdf_close(creation);
    return group;
}

bool hdf_close(hid_t id)
{
    return id < 0 || H5Idec_ref(id) >= 0;
}

static hid_t enum_type(const char *const *names)
{
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    for (int8_t value = 0; names[value]; value++) H5Tenum_insert(type, names[value], &value);
    return type;
}

static hid_t text_type(size_t size)
{
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    if (size == H5T_VARIABLE) H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static hid_t column_type(const struct column *column)
{
    static const char *const h5py_bool[] = {"FALSE", "TRUE", NULL};
    switch (column->type) {
    case COLUMN_DOUBLE: return H5Tcopy(H5T_NATIVE_DOUBLE);
    case COLUMN_UINT32: return H5Tcopy(H5T_NATIVE_UINT32);
    case COLUMN_UINT64: return H5Tcopy(H5T_NATIVE_UINT64);
    case COLUMN_TEXT: return text_type(column->size);
    case COLUMN_FLAG: return enum_type(h5py_bool);
    case COLUMN_ACTIVITY: return enum_type(ACTIVITY_NAMES);
    case COLUMN_FLOATS:
        return H5Tarray_create2(H5T_NATIVE_FLOAT, 1, &(hsize_t){column->size / sizeof(float)});
    default: return H5Tcopy(H5T_NATIVE_INT32);
    }
}

hid_t hdf_row_type(const struct table_format *format)
{
    const hid_t row = H5Tcreate(H5T_COMPOUND, format->row_size);
    bool ok = true;
    for (const struct column *column = format->columns; column->name; column++) {
        const hid_t type = column_type(column);
        ok &= H5Tinsert(row, column->name, column->offset, type) >= 0;
        hdf_close(type);
    }
    if (ok) return row;
    hdf_close(row);
    return H5I_INVALID_HID;
}

static bool put(hid_t file, const char *name, hid_t type, const void *value)
{
    const hid_t space = H5Screate(H5S_SCALAR);
    const hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool ok = H5Awrite(attribute, type, value) >= 0;
    hdf_close(space);
    return hdf_close(attribute) && ok;
}

bool hdf_put_number(hid_t file, const char *name, uint32_t value)
{
    return put(file, name, H5T_NATIVE_INT64, &(int64_t){value});
}

bool hdf_put_text(hid_t file, const char *name, const char *text)
{
    const hid_t type = text_type(H5T_VARIABLE);
    const bool ok = put(file, name, type, &text);
    hdf_close(type);
    return ok;
}

static bool get(hid_t file, const char *name, hid_t type, void *value)
{
    const hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
    const hid_t space = H5Aget_space(attribute);
    const bool ok =
        H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    hdf_close(space);
    hdf_close(attribute);
    return ok;
}

bool hdf_get_number(hid_t file, const char *name, uint32_t *value)
{
    return get(file, name, H5T_NATIVE_UINT32, value);
}

char *hdf_get_text(hid_t file, const char *name)
{
    const hid_t type = text_type(H5T_VARIABLE);
    char *stored = NULL;
    char *text = get(file, name, type, &stored) ? text_copy(stored ? stored : "") : NULL;
    H5free_memory(stored);
    hdf_close(type);
    return text;
}

struct selection {
    hid_t in_memory;
    hid_t in_file;
};

static struct selection select_rows(struct hdf_rows rows)
{
    struct selection selection = {H5I_INVALID_HID, H5Dget_space(rows.dataset)};
    const int rank = H5Sget_simple_extent_ndims(selection.in_file);
    if (rank < 1 || rank > HDF_RANK_MAX) return selection;
    const hsize_t start[HDF_RANK_MAX] = {rows.first};
    hsize_t sizes[HDF_RANK_MAX] = {0};
    H5Sget_simple_extent_dims(selection.in_file, sizes, NULL);
    sizes[0] = rows.count;
    if (H5Sselect_hyperslab(selection.in_file, H5S_SELECT_SET, start, NULL, sizes, NULL) >= 0)
        selection.in_memory = H5Screate_simple(rank, sizes, NULL);
    return selection;
}

bool hdf_read(struct hdf_rows rows, void *values)
{
    if (rows.count == 0) return true;
    const struct selection selection = select_rows(rows);
    const bool ok = H5Dread(rows.dataset, rows.type, selection.in_memory, selection.in_file,
                            H5P_DEFAULT, values) >= 0;
    hdf_close(selection.in_memory);
    hdf_close(selection.in_file);
    return ok;
}

bool hdf_write(struct hdf_rows rows, const void *values)
{
    const struct selection selection = select_rows(rows);
    const bool ok = H5Dwrite(rows.dataset, rows.type, selection.in_memory, selection.in_file,
                             H5P_DEFAULT, values) >= 0;
    hdf_close(selection.in_memory);
    hdf_close(selection.in_file);
    return ok;
}

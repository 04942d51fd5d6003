#include "sim/record/reader.h"
#include "sim/record/series.h"
#include "sim/record/writer.h"
#include "tests/unit/fake_host.h"
#include "tests/unit/harness.h"
#include "tests/unit/scratch.h"

#include <string.h>

TEST(a_record_that_outgrows_its_limit_fails_and_stays_readable)
{
    struct problems problems = {0};
    struct fake_host *fake_host = fake_host_create("[model]\nkind = none\n");
    char *folder = scratch_create();
    char *path = scratch_write(folder, "run.h5", "");
    struct writer *writer = writer_open((struct writer_setup){path, &fake_host->plan->description,
                                                              "", 10 * sizeof(struct barrier_row)},
                                        &problems);
    for (int row = 1; writer && row <= 11; row++) {
        writer_add_row(writer, TABLE_BARRIERS, &(struct barrier_row){0});
        CU_ASSERT_EQUAL(writer_tend(writer), row <= 10);
    }
    CU_ASSERT(writer && !writer_close(writer, &problems));
    CU_ASSERT_EQUAL(problems.status, EXIT_BAD_INPUT);
    CU_ASSERT(problems.error_count == 1 && strstr(problems.list.items[0].message, "its limit"));

    struct record *record = record_open(path, &problems);
    CU_ASSERT(record && !record->result && record_check_tables(record));
    record_close(record);
    free(path);
    scratch_destroy(folder);
    fake_host_destroy(fake_host);
    problems_free(&problems);
}

static bool reads_back(hid_t file, const char *path, hsize_t rows, hsize_t columns)
{
    enum { SNAPSHOTS = 5 };
    const size_t size = rows * columns;
    const size_t total = SNAPSHOTS * size;
    float *values = NEW_UNSET(float, total);
    float *read = NEW_ARRAY(float, total);
    for (size_t i = 0; i < total; i++) values[i] = (float)i;
    struct series series;
    bool ok =
        series_create(&series, file, path,
                      (struct series_shape){H5Tcopy(H5T_NATIVE_FLOAT), 3, {2, rows, columns}});
    for (size_t s = 0; ok && s < SNAPSHOTS; s++)
        ok = series_add(&series, values + s * size) && (s != 2 || series_flush(&series));
    ok = ok && series_flush(&series) &&
         hdf_read((struct hdf_rows){series.dataset, H5T_NATIVE_FLOAT, 0, SNAPSHOTS}, read);
    for (size_t i = 0; ok && i < total; i++) ok = read[i] == values[i];
    free(values);
    free(read);
    return series_close(&series) && ok;
}

TEST(rows_of_any_shape_read_back_across_chunks)
{
    char *folder = scratch_create();
    char *path = scratch_write(folder, "run.h5", "");
    const hid_t file = hdf_create(path);
    CU_ASSERT(reads_back(file, "tiny", 1, 1));
    CU_ASSERT(reads_back(file, "two to a chunk", 100, 101));
    CU_ASSERT(reads_back(file, "tall", 70001, 1));
    CU_ASSERT(reads_back(file, "wide", 2, 70001));
    CU_ASSERT(hdf_close(file));
    free(path);
    scratch_destroy(folder);
}

/* tiles.h: the matrix product, by tiles of `out` that stay in registers. Each element still takes
 * its products in order. A set includes this after it has defined TARGET, the type `lanes`, LANES,
 * TILE_VECTORS, lanes_load, lanes_store and lanes_multiply_add. */
#pragma once

#include "src/base/memory.h"
#include "src/model/kernels/set.h"

#include <string.h>

enum { TILE_ROWS = 6, TILE_COLUMNS = TILE_VECTORS * LANES, PANEL_DEPTH = 256 };

/* So that a tile's size is known when its loops are compiled. */
#define UNROLLED TARGET static inline __attribute__((always_inline))

/* Some rows and columns of `b`, side by side in memory and padded with zeros to whole vectors. */
struct panel {
    size_t depth;
    size_t columns;
    lanes values[PANEL_DEPTH * TILE_VECTORS];
};

UNROLLED void pack(struct panel *panel, struct matrix b, size_t vectors, size_t filled)
{
    if (b.column_step == 1) {
        for (size_t k = 0; k < panel->depth; k++)
            for (size_t v = 0; v < vectors; v++)
                panel->values[k * vectors + v] =
                    lanes_load(b.values + k * b.row_step + v * LANES, filled);
        return;
    }
    if (filled < LANES) memset(panel->values, 0, panel->depth * sizeof(lanes));
    for (size_t c = 0; c < panel->columns; c++)
        for (size_t k = 0; k < panel->depth; k++)
            panel->values[k * vectors + c / LANES][c % LANES] =
                b.values[k * b.row_step + c * b.column_step];
}

UNROLLED void tile(float *out, size_t out_step, struct matrix a, const struct panel *panel,
                   size_t rows, size_t vectors, size_t filled)
{
    lanes sums[TILE_ROWS][TILE_VECTORS];
#pragma GCC unroll 8
    for (size_t r = 0; r < rows; r++)
#pragma GCC unroll 8
        for (size_t v = 0; v < vectors; v++)
            sums[r][v] = lanes_load(out + r * out_step + v * LANES, filled);
    const lanes *b = panel->values;
    for (size_t k = panel->depth; k > 0; k--, b += vectors, a.values += a.column_step) {
#pragma GCC unroll 8
        for (size_t r = 0; r < rows; r++)
#pragma GCC unroll 8
            for (size_t v = 0; v < vectors; v++)
                sums[r][v] = lanes_multiply_add(a.values[r * a.row_step], b[v], sums[r][v]);
    }
#pragma GCC unroll 8
    for (size_t r = 0; r < rows; r++)
#pragma GCC unroll 8
        for (size_t v = 0; v < vectors; v++)
            lanes_store(out + r * out_step + v * LANES, sums[r][v], filled);
}

/* All rows of `out`, in `vectors` vectors of `filled` columns each. */
UNROLLED void strip(float *out, size_t out_step, struct matrix a, struct matrix b, size_t rows,
                    struct panel *panel, size_t vectors, size_t filled)
{
    panel->columns = vectors * filled;
    pack(panel, b, vectors, filled);
    while (rows > 0) {
        const size_t height = rows >= TILE_ROWS ? TILE_ROWS : MIN(rows, 2);
        if (height == TILE_ROWS)
            tile(out, out_step, a, panel, TILE_ROWS, vectors, filled);
        else if (height == 2)
            tile(out, out_step, a, panel, 2, vectors, filled);
        else
            tile(out, out_step, a, panel, 1, vectors, filled);
        rows -= height;
        out += height * out_step;
        a.values += height * a.row_step;
    }
}

TARGET static void multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                                size_t inner, size_t columns)
{
    struct panel panel;
    for (size_t k = 0; k < inner; k += panel.depth) {
        panel.depth = MIN(PANEL_DEPTH, inner - k);
        const struct matrix left = {a.values + k * a.column_step, a.row_step, a.column_step};
        for (size_t c = 0; c < columns; c += panel.columns) {
            const struct matrix right = {b.values + k * b.row_step + c * b.column_step, b.row_step,
                                         b.column_step};
            if (columns - c >= TILE_COLUMNS)
                strip(out + c, columns, left, right, rows, &panel, TILE_VECTORS, LANES);
            else
                strip(out + c, columns, left, right, rows, &panel, 1, MIN(LANES, columns - c));
        }
    }
}

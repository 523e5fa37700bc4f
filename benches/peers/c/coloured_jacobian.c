/* The Jacobian for KLU: difference quotients, with one residual call for each group of columns
 * that share no row. */
#include "job.h"

#ifdef PLAIN_WITH_KLU
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The user data belongs to the residual, so this lives here. */
static struct {
  const job *job;
  int colours;
  sunindextype *starts, *rows;
  int *by_colour, *colour_starts; /* the columns, in groups */
  double *y, *yp, *r;
} state;

static int jacobian(double t, const double *y, const double *yp, const double *r, double cj,
                    sunindextype *starts, sunindextype *rows, double *values, void *user) {
  const size_t n = state.job->n;
  memcpy(starts, state.starts, (n + 1) * sizeof *starts);
  memcpy(rows, state.rows, state.job->entries * sizeof *rows);
  memcpy(state.y, y, n * sizeof *y);
  memcpy(state.yp, yp, n * sizeof *yp);
  for (int colour = 0; colour < state.colours; colour++) {
    const int *first = state.by_colour + state.colour_starts[colour];
    const int *end = state.by_colour + state.colour_starts[colour + 1];
    for (const int *j = first; j < end; j++) {
      const double size = fabs(y[*j]);
      state.y[*j] += sqrt(DBL_EPSILON) * (size > 1 ? size : 1);
      state.yp[*j] += cj * (state.y[*j] - y[*j]);
    }
    TRY(state.job->problem->callbacks.residual(t, state.y, state.yp, state.r, user));
    for (const int *j = first; j < end; j++) {
      const double inverse = 1 / (state.y[*j] - y[*j]);
      for (sunindextype k = starts[*j]; k < starts[*j + 1]; k++) {
        values[k] = (state.r[rows[k]] - r[rows[k]]) * inverse;
      }
      state.y[*j] = y[*j], state.yp[*j] = yp[*j];
    }
  }
  return 0;
}

/* Each colour takes every remaining column that fits. */
static void group_columns(int n) {
  int *row_colour = calloc(n, sizeof(int)), placed = 0;
  bool *is_placed = calloc(n, sizeof(bool));
  for (state.colours = 0; placed < n; state.colour_starts[state.colours] = placed) {
    const int colour = ++state.colours;
    for (int j = 0; j < n; j++) {
      if (is_placed[j]) continue;
      sunindextype k = state.starts[j];
      while (k < state.starts[j + 1] && row_colour[state.rows[k]] != colour) k++;
      if (k < state.starts[j + 1]) continue;
      while (k-- > state.starts[j]) row_colour[state.rows[k]] = colour;
      is_placed[j] = true;
      state.by_colour[placed++] = j;
    }
  }
  free(row_colour);
  free(is_placed);
}

void coloured_jacobian_open(const job *j, plain_callbacks *callbacks) {
  const size_t n = j->n;
  state.job = j;
  state.starts = calloc(n + 1 + j->entries, sizeof(sunindextype));
  state.rows = state.starts + n + 1;
  state.by_colour = calloc(2 * n + 1, sizeof(int));
  state.colour_starts = state.by_colour + n;
  state.y = malloc(3 * n * sizeof(double));
  state.yp = state.y + n, state.r = state.yp + n;
  for (size_t k = 0; k < j->entries; k++) {
    state.rows[k] = (sunindextype)j->rows[k];
    state.starts[(size_t)j->columns[k] + 1] = (sunindextype)k + 1;
  }
  group_columns((int)n);
  callbacks->csc_jacobian = jacobian;
  callbacks->nonzeros = j->entries;
}

void coloured_jacobian_close(void) {
  free(state.starts);
  free(state.by_colour);
  free(state.y);
}
#endif

/* The peer of distributed runs: C IDA on SUNDIALS' parallel vector, with GMRES and the diagonal as its
   preconditioner. It conducts heat in the unit cube, on m × m × m inner points cut into slabs.

   usage: parallel_heat M
   It prints the seconds, the steps, the linear iterations and a checksum of the last state's bits. */
#include <idas/idas.h>
#include <inttypes.h>
#include <mpi.h>
#include <nvector/nvector_parallel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sunlinsol/sunlinsol_spgmr.h>

typedef struct {
  int m, planes, below, above;
  double weight, inverse_diagonal;
  /* The neighbours' planes, which stay zero at a wall, and a line of zeros. */
  double *under, *over, *wall;
} Slab;

static int residual(double t, N_Vector y, N_Vector yp, N_Vector res, void *data) {
  const Slab *s = data;
  const int m = s->m, area = m * m;
  const double *u = N_VGetArrayPointer(y), *up = N_VGetArrayPointer(yp), weight = s->weight;
  double *r = N_VGetArrayPointer(res);
  (void)t;
  MPI_Sendrecv(u, area, MPI_DOUBLE, s->below, 0, s->over, area, MPI_DOUBLE, s->above, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(u + (size_t)(s->planes - 1) * area, area, MPI_DOUBLE, s->above, 1, s->under, area,
               MPI_DOUBLE, s->below, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int l = 0; l < s->planes; l++) {
    for (int j = 0; j < m; j++) {
      const size_t row = (size_t)l * area + j * m;
      const double *here = u + row, *rate = up + row;
      const double *south = j > 0 ? here - m : s->wall, *north = j < m - 1 ? here + m : s->wall;
      const double *below = l > 0 ? here - area : s->under + j * m;
      const double *above = l < s->planes - 1 ? here + area : s->over + j * m;
      double *restrict out = r + row;
#define POINT(i, west, east)                                                                       \
  out[i] = rate[i] - weight * (west + east + south[i] + north[i] + below[i] + above[i] - 6 * here[i])
      POINT(0, 0.0, here[1]);
      for (int i = 1; i < m - 1; i++) POINT(i, here[i - 1], here[i + 1]);
      POINT(m - 1, here[m - 2], 0.0);
    }
  }
  return 0;
}

static int set_up(double t, N_Vector y, N_Vector yp, N_Vector r, double cj, void *data) {
  Slab *s = data;
  (void)t, (void)y, (void)yp, (void)r;
  s->inverse_diagonal = 1 / (cj + 6 * s->weight);
  return 0;
}

static int precondition(double t, N_Vector y, N_Vector yp, N_Vector res, N_Vector r, N_Vector z,
                        double cj, double delta, void *data) {
  (void)t, (void)y, (void)yp, (void)res, (void)cj, (void)delta;
  N_VScale(((Slab *)data)->inverse_diagonal, r, z);
  return 0;
}

static double arch(int i, int m) {
  const double x = (i + 1.0) / (m + 1);
  return 4 * x * (1 - x);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int m = argc == 2 ? atoi(argv[1]) : 0, area = m * m, first = m * rank / size;
  if (m < 2 || m < size) MPI_Abort(MPI_COMM_WORLD, 2);
  Slab s = {.m = m,
            .planes = m * (rank + 1) / size - first,
            .below = rank > 0 ? rank - 1 : MPI_PROC_NULL,
            .above = rank < size - 1 ? rank + 1 : MPI_PROC_NULL,
            .weight = (m + 1.0) * (m + 1.0),
            .under = calloc(area, sizeof(double)),
            .over = calloc(area, sizeof(double)),
            .wall = calloc(m, sizeof(double))};

  SUNContext context;
  SUNContext_Create(SUN_COMM_NULL, &context);
  const sunindextype n = (sunindextype)s.planes * area;
  N_Vector y = N_VNew_Parallel(MPI_COMM_WORLD, n, (sunindextype)m * area, context);
  N_Vector yp = N_VClone(y), r = N_VClone(y);
  double *u = N_VGetArrayPointer(y);
  for (sunindextype k = 0; k < n; k++)
    u[k] = arch(k % m, m) * arch(k / m % m, m) * arch(first + k / area, m);
  N_VConst(0, yp);
  residual(0, y, yp, r, &s);
  N_VScale(-1, r, yp);

  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  void *ida = IDACreate(context);
  SUNLinearSolver gmres = SUNLinSol_SPGMR(y, SUN_PREC_LEFT, 20, context);
  double t;
  if (IDAInit(ida, residual, 0, y, yp) || IDASetUserData(ida, &s) ||
      IDASStolerances(ida, 1e-6, 1e-6) || IDASetMaxNumSteps(ida, 100000) ||
      IDASetLinearSolver(ida, gmres, NULL) || IDASetPreconditioner(ida, set_up, precondition) ||
      IDASolve(ida, 0.1, &t, y, yp, IDA_NORMAL))
    MPI_Abort(MPI_COMM_WORLD, 1);
  const double seconds = MPI_Wtime() - start;

  uint64_t part = 0, checksum, bits;
  for (sunindextype k = 0; k < n; k++) {
    memcpy(&bits, u + k, sizeof bits);
    part += bits * (2 * ((uint64_t)first * area + k) + 1);
  }
  MPI_Reduce(&part, &checksum, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
  long steps, iterations;
  IDAGetNumSteps(ida, &steps);
  IDAGetNumLinIters(ida, &iterations);
  if (rank == 0) printf("%g %ld %ld %" PRIu64 "\n", seconds, steps, iterations, checksum);
  return MPI_Finalize();
}

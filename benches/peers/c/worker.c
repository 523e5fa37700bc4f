/* The worker for C IDA, on stock modules and the problems of vendor/problems. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "job.h"

enum { SECONDS, STEPS, SETUPS, ITERATIONS, REPLY_HEAD };
enum { KLU_AMD = 0 };

static void require(bool condition, const char *problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool has(const job *j, const char *word) { return strstr(j->setting, word); }

static cproblem *named_problem(const char *kind, size_t size) {
  if (!strcmp(kind, "robertson")) return cproblem_robertson();
  if (!strcmp(kind, "pendulum")) return cproblem_pendulum_index1();
  if (!strcmp(kind, "chain")) return cproblem_chain(size);
  if (!strcmp(kind, "heat")) return cproblem_heat(size);
  if (!strcmp(kind, "food_web")) return cproblem_food_web(size);
  if (!strcmp(kind, "mean_field")) return cproblem_mean_field(size);
  return NULL;
}

static const double *read_numbers(FILE *file, size_t count) {
  double *numbers = malloc(count * sizeof(double));
  require(numbers && fread(numbers, sizeof(double), count, file) == count, "short job file");
  return numbers;
}

static job read_job(char **arguments) {
  job j = {.problem = named_problem(arguments[1], atoi(arguments[2])), .setting = arguments[3]};
  FILE *file = fopen(arguments[4], "rb");
  require(j.problem && file, "no such problem or job file");
  const double *head = read_numbers(file, 5);
  j.n = head[0], j.n_times = head[1], j.entries = head[2], j.lower = head[3], j.upper = head[4];
  j.times = read_numbers(file, j.n_times);
  j.y0 = read_numbers(file, j.n);
  j.yp0 = read_numbers(file, j.n);
  j.id = read_numbers(file, j.n);
  j.rows = read_numbers(file, j.entries);
  j.columns = read_numbers(file, j.entries);
  fclose(file);
  return j;
}

/* One whole run. A failure ends the process, so nothing is freed then. */
static int solve(const job *j, double rtol, double atol, double *reply) {
  plain_options options = {.rtol = rtol, .atol = atol, .max_steps = 1000000};
  plain_instance s = {.callbacks = j->problem->callbacks, .options = &options, .n = j->n};
  s.callbacks.roots = NULL;
  if (!has(j, "jacobian")) s.callbacks.jacobian = NULL;
  if (has(j, "lax")) options.id = j->id, options.suppress_algebraic = true;
  if (has(j, "band")) options.solver = PLAIN_BAND, options.lower = j->lower, options.upper = j->upper;
  if (has(j, "gmres")) options.solver = PLAIN_SPGMR;
#ifdef PLAIN_WITH_KLU
  if (has(j, "klu")) options.solver = PLAIN_KLU, coloured_jacobian_open(j, &s.callbacks);
#endif
  TRY(plain_instance_open(&s, j->times[0], j->y0, j->yp0));
#ifdef PLAIN_WITH_KLU
  /* SUNDIALS' default is COLAMD, which fills in far more on a mesh. */
  if (has(j, "klu amd")) TRY(SUNLinSol_KLUSetOrdering(s.solver, KLU_AMD));
#endif

  double t, *row = memcpy(reply + REPLY_HEAD, j->y0, j->n * sizeof(double));
  for (size_t k = 1; k < j->n_times; k++) {
    TRY(IDASolve(s.ida, j->times[k], &t, s.y, s.yp, IDA_NORMAL));
    memcpy(row += j->n, NV_DATA_S(s.y), j->n * sizeof(double));
  }
  plain_stats stats = {0};
  plain_instance_count(&s, &stats);
  reply[STEPS] = stats.steps, reply[SETUPS] = stats.lin_setups;
  reply[ITERATIONS] = stats.nonlin_iters;
  plain_instance_close(&s);
#ifdef PLAIN_WITH_KLU
  if (options.solver == PLAIN_KLU) coloured_jacobian_close();
#endif
  return IDA_SUCCESS;
}

int main(int count, char **arguments) {
  require(count == 5, "compare.py starts this with: KIND SIZE SETTING FILE");
  const job j = read_job(arguments);
  const size_t length = REPLY_HEAD + j.n * j.n_times;
  double rtol, atol, budget, *reply = calloc(length, sizeof(double));
  while (scanf("%lf %lf %lf", &rtol, &atol, &budget) == 3) {
    reply[SECONDS] = INFINITY;
    do {
      const double start = cpu_seconds();
      const int flag = solve(&j, rtol, atol, reply);
      const double seconds = cpu_seconds() - start;
      if (flag < 0) require(false, IDAGetReturnFlagName(flag));
      reply[SECONDS] = fmin(reply[SECONDS], seconds);
      budget -= seconds;
    } while (budget > 0);
    fwrite(reply, sizeof(double), length, stdout);
    fflush(stdout);
  }
  return 0;
}

/* What the C worker is asked to solve. workers.py describes the exchange. */
#ifndef PEER_JOB_H
#define PEER_JOB_H

#include "driver_instance.h"
#include "problems.h"

typedef struct job {
  cproblem *problem;
  const char *setting;
  size_t n, n_times, entries, lower, upper;
  const double *times, *y0, *yp0, *id;
  const double *rows, *columns; /* of the Jacobian's entries, column by column */
} job;

#ifdef PLAIN_WITH_KLU
/* Adds a Jacobian in compressed columns, which serves one run at a time. */
void coloured_jacobian_open(const job *j, plain_callbacks *callbacks);
void coloured_jacobian_close(void);
#endif

#endif

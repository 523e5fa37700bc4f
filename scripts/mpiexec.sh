#!/usr/bin/env bash
# Runs ranks on this machine alone, through shared memory, and ends them after a time limit.
# usage: [SECONDS_ALLOWED=300] mpiexec.sh RANKS PROGRAM [ARGUMENT...]
set -euo pipefail

# MPICH
export HYDRA_LAUNCHER=fork HYDRA_IFACE=lo UCX_TLS=self,sm
# Open MPI. Version 5 starts on the loopback only where that is the sole interface, as in a network
# namespace of its own; elsewhere, call its mpiexec yourself.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_prte_if_include=lo

exec timeout --kill-after 5 "${SECONDS_ALLOWED:-300}" "${MPIEXEC:-mpiexec}" -n "$@"

// SPDX-License-Identifier: GPL-2.0-only

//! `mpi.*`: Open MPI over IPoIB, and libfabric and UCX on rxe.

groups!("mpi");

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/completion.h>
#include <linux/slab.h>

#include "../rdma/shim-files.c"
#include "shim.c"

EXPORT_SYMBOL(__sanitizer_cov_trace_pc);

/*
 * Many races lie between an unlock or a release and the next access, within
 * one basic block. So the linker sends these calls of the other modules here.
 * builder/kbuild.rs has the same list.
 */
#define POINT_AFTER(unlock, parameters, arguments)	\
	void __wrap_##unlock parameters			\
	{						\
		unlock arguments;			\
		points_on_block(_RET_IP_);		\
	}						\
	EXPORT_SYMBOL(__wrap_##unlock)

POINT_AFTER(_raw_spin_unlock, (raw_spinlock_t *lock), (lock));
POINT_AFTER(_raw_spin_unlock_bh, (raw_spinlock_t *lock), (lock));
POINT_AFTER(_raw_spin_unlock_irq, (raw_spinlock_t *lock), (lock));
POINT_AFTER(_raw_spin_unlock_irqrestore,
	    (raw_spinlock_t *lock, unsigned long flags), (lock, flags));
POINT_AFTER(mutex_unlock, (struct mutex *lock), (lock));
POINT_AFTER(up_read, (struct rw_semaphore *lock), (lock));
POINT_AFTER(up_write, (struct rw_semaphore *lock), (lock));
POINT_AFTER(complete, (struct completion *done), (done));
POINT_AFTER(kfree, (const void *object), (object));

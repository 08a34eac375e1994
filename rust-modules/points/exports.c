// SPDX-License-Identifier: GPL-2.0-only

#include <linux/completion.h>
#include <linux/file.h>
#include <linux/rtnetlink.h>
#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "../rdma/shim-files.c"
#include "shim.c"

EXPORT_SYMBOL(__sanitizer_cov_trace_pc);

/*
 * Many races lie within one basic block, between a call that unlocks, releases
 * or hands over an object and the next access. So the linker sends these calls
 * of the other modules here. builder/kbuild.rs has the same list.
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
POINT_AFTER(rtnl_unlock, (void), ());
POINT_AFTER(complete, (struct completion *done), (done));
POINT_AFTER(kfree, (const void *object), (object));
POINT_AFTER(fput, (struct file *file), (file));
POINT_AFTER(skb_queue_tail, (struct sk_buff_head *queue, struct sk_buff *skb),
	    (queue, skb));

bool __wrap_queue_work_on(int cpu, struct workqueue_struct *queue,
			  struct work_struct *work)
{
	bool queued = queue_work_on(cpu, queue, work);

	points_on_block(_RET_IP_);
	return queued;
}
EXPORT_SYMBOL(__wrap_queue_work_on);

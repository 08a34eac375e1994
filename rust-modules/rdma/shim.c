// SPDX-License-Identifier: GPL-2.0-only

/*
 * Functions for the macros and inline functions that bindgen cannot reach.
 * No logic belongs here. Each module includes its own copy.
 */

#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>
#include <linux/rtnetlink.h>
#include <linux/wait_bit.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/mr_pool.h>
#include <rdma/rdma_cm.h>
#include <rdma/rw.h>

#include "shim-files.c"

/* Locks and waits */

DEFINE_SPINLOCK(shim_global_lock);

void shim_spin_lock_init(spinlock_t *lock, const char *name,
			 struct lock_class_key *key)
{
	spin_lock_init(lock);
	lockdep_set_class_and_name(lock, key, name);
}

unsigned long shim_spin_lock_irqsave(spinlock_t *lock)
{
	unsigned long flags;

	spin_lock_irqsave(lock, flags);
	return flags;
}

bool shim_spin_trylock_irqsave(spinlock_t *lock, unsigned long *flags)
{
	return spin_trylock_irqsave(lock, *flags);
}

void shim_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags)
{
	spin_unlock_irqrestore(lock, flags);
}

void shim_wait_var_event(void *var, bool (*done)(void *), void *context)
{
	wait_var_event(var, done(context));
}

void shim_wait_var_event_timeout(void *var, bool (*done)(void *), void *context,
				 unsigned int ms)
{
	wait_var_event_timeout(var, done(context), msecs_to_jiffies(ms));
}

int shim_wait_var_event_interruptible_timeout(void *var, bool (*done)(void *),
					      void *context, unsigned int ms)
{
	long timeout = msecs_to_jiffies(ms);

	return min(0L, ___wait_var_event(var, ___wait_cond_timeout(done(context)),
					 TASK_INTERRUPTIBLE, 0, timeout,
					 __ret = schedule_timeout(__ret)));
}

void shim_wake_up_var(void *var)
{
	/* wake_up_var() asks for a full barrier after the change. */
	smp_mb();
	wake_up_var(var);
}

void shim_local_bh_disable(void)
{
	local_bh_disable();
}

void shim_local_bh_enable(void)
{
	local_bh_enable();
}

/* Work */

struct workqueue_struct *shim_alloc_ordered_workqueue(const char *name)
{
	return alloc_ordered_workqueue("%s", WQ_MEM_RECLAIM, name);
}

void shim_init_delayed_work(struct delayed_work *work, work_func_t run)
{
	INIT_DELAYED_WORK(work, run);
}

void shim_queue_delayed_work(struct workqueue_struct *queue,
			     struct delayed_work *work, unsigned int ms)
{
	queue_delayed_work(queue, work, msecs_to_jiffies(ms));
}

void shim_mod_delayed_work(struct workqueue_struct *queue,
			   struct delayed_work *work, unsigned int ms)
{
	mod_delayed_work(queue, work, msecs_to_jiffies(ms));
}

void shim_init_irq_work(struct irq_work *work, void (*run)(struct irq_work *))
{
	init_irq_work(work, run);
}

int shim_register_panic_notifier(struct notifier_block *block)
{
	return atomic_notifier_chain_register(&panic_notifier_list, block);
}

void shim_unregister_panic_notifier(struct notifier_block *block)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, block);
}

u64 shim_now_ms(void)
{
	return ktime_to_ms(ktime_get());
}

void shim_udelay(unsigned int us)
{
	udelay(us);
}

unsigned int shim_num_online_cpus(void)
{
	return num_online_cpus();
}

/* Devices and addresses */

bool shim_is_port_valid(struct ib_device *device, u32 port)
{
	return rdma_is_port_valid(device, port);
}

bool shim_protocol_roce(struct ib_device *device, u32 port)
{
	return rdma_protocol_roce(device, port);
}

bool shim_protocol_iwarp(struct ib_device *device, u32 port)
{
	return rdma_protocol_iwarp(device, port);
}

void shim_ah_init(struct rdma_ah_attr *attr, struct ib_device *device, u32 port,
		  u32 dlid)
{
	attr->type = rdma_ah_find_type(device, port);
	rdma_ah_set_port_num(attr, port);
	rdma_ah_set_dlid(attr, dlid);
}

void shim_ah_set_grh(struct rdma_ah_attr *attr, union ib_gid *dgid,
		     u8 sgid_index, u8 hop_limit)
{
	rdma_ah_set_grh(attr, dgid, 0, sgid_index, hop_limit, 0);
}

void shim_destroy_ah(struct ib_ah *ah)
{
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

/* The kernel's own bit order is the point of the witness agent. */
void shim_set_bit(unsigned long bit, unsigned long *bitmap)
{
	__set_bit(bit, bitmap);
}

#include "shim-verbs.c"

// SPDX-License-Identifier: GPL-2.0-only

/* What the hook needs of C. It must not depend on the RDMA core, which calls it. */

#include <linux/delay.h>
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/sched.h>

enum { SHIM_SYMBOL_LEN = KSYM_SYMBOL_LEN };

void points_on_block(unsigned long pc);
void points_on_unload(const struct module *module);

/* The compiler puts a call of this into each basic block. */
void __sanitizer_cov_trace_pc(void)
{
	points_on_block(_RET_IP_);
}

bool shim_may_pause(void)
{
	return in_task() && preemptible() && !rcu_preempt_depth() &&
	       task_is_running(current);
}

void shim_pause_ms(unsigned int ms)
{
	msleep(ms);
}

/* Writes "function+0x1/0x2 [module]", and returns its length. */
int shim_symbol(char *text, unsigned long pc)
{
	return sprint_symbol(text, pc);
}

bool shim_within_module(unsigned long pc, const struct module *module)
{
	return within_module(pc, module);
}

static int shim_notify(struct notifier_block *block, unsigned long state,
		       void *module)
{
	if (state == MODULE_STATE_GOING)
		points_on_unload(module);
	return NOTIFY_DONE;
}

static struct notifier_block shim_unloads = { .notifier_call = shim_notify };

int shim_watch_unloads(void)
{
	return register_module_notifier(&shim_unloads);
}

void shim_unwatch_unloads(void)
{
	unregister_module_notifier(&shim_unloads);
}

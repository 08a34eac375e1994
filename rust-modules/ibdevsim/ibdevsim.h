/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef IBDEVSIM_H
#define IBDEVSIM_H

#include <linux/types.h>

/**
 * ibdevsim_control() - Run one control of the simulated fabric.
 * @control: What could be written to ibdevsim/control in debugfs, or
 *           "show state", "show faults" or "show traffic".
 * @reply: Takes the text of a "show", cut to fit and with no terminator.
 * @size: The room in @reply, which may be NULL if this is 0.
 *
 * Context: Process context. Removing an HCA waits for its clients.
 * Return: The bytes written to @reply, or a negative errno.
 */
ssize_t ibdevsim_control(const char *control, char *reply, size_t size);

#endif

// SPDX-License-Identifier: GPL-2.0-only

/* The shims of control.rs, which need nothing of the RDMA core. */

#include <linux/debugfs.h>

struct dentry *shim_debugfs_create_file(const char *name, umode_t mode,
					struct dentry *parent, void *data,
					const struct file_operations *fops)
{
	return debugfs_create_file(name, mode, parent, data, fops);
}

void *shim_inode_private(struct inode *inode)
{
	return inode->i_private;
}

void **shim_file_private(struct file *file)
{
	return &file->private_data;
}

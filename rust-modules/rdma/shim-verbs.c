// SPDX-License-Identifier: GPL-2.0-only

/* The part of shim.c for the verbs' users and providers. */

bool shim_uses_virt_dma(struct ib_device *device)
{
	return ib_uses_virt_dma(device);
}

struct ib_pd *shim_alloc_pd(struct ib_device *device)
{
	return ib_alloc_pd(device, 0);
}

struct ib_cq *shim_create_cq(struct ib_device *device, ib_comp_handler completed,
			     void (*happened)(struct ib_event *, void *),
			     void *context, const struct ib_cq_init_attr *attr)
{
	return ib_create_cq(device, completed, happened, context, attr);
}

struct ib_srq *shim_create_srq(struct ib_pd *pd, struct ib_srq_init_attr *init)
{
	return ib_create_srq(pd, init);
}

struct ib_qp *shim_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *init)
{
	return ib_create_qp(pd, init);
}

int shim_post_send(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	return ib_post_send(qp, wr, NULL);
}

int shim_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr)
{
	return ib_post_recv(qp, wr, NULL);
}

int shim_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr)
{
	return ib_post_srq_recv(srq, wr, NULL);
}

/* For a device with virtual DMA, whose mappings need no undoing. */
int shim_map_region(struct ib_mr *mr, void *start, unsigned int len)
{
	struct scatterlist list;

	sg_init_one(&list, start, len);
	ib_dma_map_sg(mr->device, &list, 1, DMA_BIDIRECTIONAL);
	return ib_map_mr_sg(mr, &list, 1, NULL, PAGE_SIZE);
}

void shim_sg_set_buf(struct scatterlist *entry, void *start, unsigned int len)
{
	sg_set_buf(entry, start, len);
}

int shim_set_netdev_mtu(struct ib_device *device, u32 port, int mtu)
{
	struct net_device *netdev = ib_device_get_netdev(device, port);
	int error;

	if (!netdev)
		return -ENODEV;
	rtnl_lock();
	error = dev_set_mtu(netdev, mtu);
	rtnl_unlock();
	dev_put(netdev);
	return error;
}

struct net *shim_init_net(void)
{
	return &init_net;
}

int shim_poll_cq(struct ib_cq *cq, struct ib_wc *wc)
{
	return ib_poll_cq(cq, 1, wc);
}

int shim_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	return ib_req_notify_cq(cq, flags);
}

struct ib_device *shim_alloc_device(size_t size, struct device *parent)
{
#ifdef ib_alloc_device_with_net
	struct ib_device *device = _ib_alloc_device(size, &init_net);
#else
	struct ib_device *device = _ib_alloc_device(size);
#endif

	if (device)
		device->dev.parent = parent;
	return device;
}

/* Pins a process's memory. */
struct ib_umem *shim_umem_get(struct ib_device *device, unsigned long address,
			      size_t len, int access)
{
#ifdef HAS_IB_UMEM_GET_VA
	return ib_umem_get_va(device, address, len, access);
#else
	return ib_umem_get(device, address, len, access);
#endif
}

size_t shim_umem_num_pages(struct ib_umem *umem)
{
	return ib_umem_num_pages(umem);
}

void shim_umem_release(struct ib_umem *umem)
{
	ib_umem_release(umem);
}

struct device *shim_root_device_register(const char *name)
{
	return root_device_register(name);
}

/* In C, so that KASAN checks both ends whatever rustc makes of a copy. */
void shim_memcpy(void *to, const void *from, size_t len)
{
	memcpy(to, from, len);
}

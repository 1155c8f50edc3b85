/* The files and folders that the helper knows of. A handle is a place in their list. */
#include <string.h>

#include "helper.h"

static ck_buffer nodes; /* of node * */
static ck_map places;

node *node_of_handle(uint64_t handle)
{
	return handle < nodes.size / sizeof(node *) ? ((node **)nodes.data)[handle] : NULL;
}

node *node_find(const char *key)
{
	size_t place;
	return ck_map_get(&places, key, strlen(key), &place) ? node_of_handle(place) : NULL;
}

node *node_add(const char *key, ck_remote_kind kind)
{
	ck_error err;
	node *added = allocate(sizeof *added);
	added->info.kind = kind;
	added->info.handle = nodes.size / sizeof(node *);
	ck_put(&nodes, (const void *)&added, sizeof(node *));
	bool failed = ck_buffer_check(&nodes, &err) < 0 ||
	              ck_map_add(&places, print("%s", key), strlen(key), added->info.handle, &err) < 0;
	return must_have(failed ? NULL : added);
}

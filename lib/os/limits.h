/* What the system allows this process. */
#ifndef CK_OS_LIMITS_H
#define CK_OS_LIMITS_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* The CPUs that it may run on, or fewer if a container's quota is less. */
size_t ck_cpu_count(void);
/* The least of ulimit -v and ulimit -d, in bytes; UINT64_MAX if neither is set. */
uint64_t ck_address_limit(void);
/* How many threads leave half of that free. At least 1. */
size_t ck_thread_limit(void);
/* As pthread_create, with a stack that is large enough for every kernel. */
int ck_start_thread(pthread_t *thread, void *(*run)(void *), void *context);
/* Raises ulimit -n as far as it goes. */
void ck_allow_most_open_files(void);

/* The tightest limit of the process's cgroup (v1 or v2) and those above it; UINT64_MAX if there is none. CPUs are
 * rounded up. `root` goes before /proc and /sys: "" but in tests. */
uint64_t ck_cgroup_cpus(const char *root);
uint64_t ck_cgroup_memory(const char *root);

#endif

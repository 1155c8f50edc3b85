#include "os/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bytes.h"
#include "os/system.h"

/* The address space that glibc's malloc reserves for each thread, used or not. */
enum { MALLOC_ARENA_BYTES = 64 << 20 };

/* The codebook searches keep about 250 KB on the stack. A thread gets 128 KiB from musl, and 512 KiB from macOS. */
enum { LEAST_STACK_BYTES = 2 << 20 };

/* Word `index` of a file. UINT64_MAX unless it is a positive number: "max" and -1 mean no limit. */
static uint64_t read_number(const char *folder, const char *name, int index)
{
	char path[PATH_MAX], words[2][24] = { "", "" };
	FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
	if (!file)
		return UINT64_MAX;
	long long number = fscanf(file, "%23s %23s", words[0], words[1]) > index ? strtoll(words[index], NULL, 10) : 0;
	fclose(file);
	return number > 0 ? (uint64_t)number : UINT64_MAX;
}

static uint64_t cpus_of(const char *folder, bool v2)
{
	uint64_t quota = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
	uint64_t period = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_period_us", v2);
	return quota == UINT64_MAX || period == UINT64_MAX ? UINT64_MAX : (quota - 1) / period + 1;
}

static uint64_t memory_of(const char *folder, bool v2)
{
	return read_number(folder, v2 ? "memory.max" : "memory.limit_in_bytes", 0);
}

static bool lists(const char *controllers, const char *wanted)
{
	for (size_t size; *controllers; controllers += size + (controllers[size] == ',')) {
		size = strcspn(controllers, ",");
		if (size == strlen(wanted) && memcmp(controllers, wanted, size) == 0)
			return true;
	}
	return false;
}

/* Each line of /proc/self/cgroup is ID:CONTROLLERS:PATH, with no controllers for v2. A container may see its own
 * cgroup at the top of the mount and not at PATH, which the walk upwards covers. */
static uint64_t tightest(const char *root, const char *controller, uint64_t (*limit_of)(const char *, bool))
{
	char line[PATH_MAX], folder[2 * PATH_MAX];
	uint64_t least = UINT64_MAX;
	snprintf(folder, sizeof folder, "%s/proc/self/cgroup", root);
	FILE *file = fopen(folder, "re");
	while (file && fgets(line, sizeof line, file)) {
		char *rest = line;
		strsep(&rest, ":");
		const char *controllers = strsep(&rest, ":");
		char *path = strsep(&rest, "\n");
		if (!path || (*controllers && !lists(controllers, controller)))
			continue;
		for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
			*end = '\0';
			snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, *controllers ? controller : "",
			         path);
			least = ck_min(least, limit_of(folder, !*controllers));
		}
	}
	if (file)
		fclose(file);
	return least;
}

uint64_t ck_cgroup_cpus(const char *root)
{
	return tightest(root, "cpu", cpus_of);
}

uint64_t ck_cgroup_memory(const char *root)
{
	return tightest(root, "memory", memory_of);
}

static size_t allowed_cpus(void)
{
#if CK_LINUX
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
		return (size_t)CPU_COUNT(&allowed);
#endif
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return online > 0 ? (size_t)online : 1;
}

size_t ck_cpu_count(void)
{
	static _Atomic uint64_t quota;
	if (!quota)
		quota = CK_LINUX ? ck_cgroup_cpus("") : UINT64_MAX;
	return ck_min(allowed_cpus(), quota);
}

uint64_t ck_address_limit(void)
{
	struct rlimit space = { .rlim_cur = RLIM_INFINITY }, data = space;
	getrlimit(RLIMIT_AS, &space);
	getrlimit(RLIMIT_DATA, &data);
	const uint64_t least = ck_min(space.rlim_cur, data.rlim_cur);
	return least == RLIM_INFINITY ? UINT64_MAX : least;
}

/* Returns the size of the stack. */
static size_t prepare_thread(pthread_attr_t *settings)
{
	size_t stack = 0;
	pthread_attr_init(settings);
	pthread_attr_getstacksize(settings, &stack);
	stack = ck_max(stack, LEAST_STACK_BYTES);
	pthread_attr_setstacksize(settings, stack);
	return stack;
}

size_t ck_thread_limit(void)
{
	pthread_attr_t settings;
	const size_t stack = prepare_thread(&settings);
	pthread_attr_destroy(&settings);
	return ck_max(ck_address_limit() / 2 / (stack + MALLOC_ARENA_BYTES), 1);
}

int ck_start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
	pthread_attr_t settings;
	prepare_thread(&settings);
	const int error = pthread_create(thread, &settings, run, context);
	pthread_attr_destroy(&settings);
	return error;
}

void ck_allow_most_open_files(void)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return;
#ifdef __APPLE__
	/* The hard limit is infinite there, and setrlimit refuses that. */
	files.rlim_cur = ck_max(files.rlim_cur, ck_min(files.rlim_max, OPEN_MAX));
#else
	files.rlim_cur = files.rlim_max;
#endif
	setrlimit(RLIMIT_NOFILE, &files);
}

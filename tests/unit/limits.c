/* Limits of cgroups, read from a tree of files laid out as the kernel's are. */
#include "os/limits.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static char root[4096];

static void put(const char *name, const char *text)
{
	char path[2 * sizeof root];
	snprintf(path, sizeof path, "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	FILE *file = fopen(path, "w");
	EXPECT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_v2_limit_on_the_way_up_counts(void)
{
	EXPECT(ck_cgroup_cpus(root) == UINT64_MAX);
	put("proc/self/cgroup", "0::/job/step\n");
	put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
	put("sys/fs/cgroup/job/step/memory.max", "max\n");
	EXPECT(ck_cgroup_cpus(root) == UINT64_MAX && ck_cgroup_memory(root) == UINT64_MAX);
	put("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
	put("sys/fs/cgroup/cpu.max", "400000 50000\n");
	put("sys/fs/cgroup/memory.max", "8589934592\n");
	EXPECT(ck_cgroup_cpus(root) == 3 && ck_cgroup_memory(root) == 8589934592);
}

static void a_v1_container_sees_its_own_at_the_top(void)
{
	put("proc/self/cgroup", "5:cpuset:/small\n4:cpu,cpuacct:/docker/abc\n");
	put("sys/fs/cgroup/cpu/small/cpu.cfs_quota_us", "1000\n");
	put("sys/fs/cgroup/cpu/small/cpu.cfs_period_us", "100000\n");
	put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
	put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
	EXPECT(ck_cgroup_cpus(root) == UINT64_MAX);
	put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
	EXPECT(ck_cgroup_cpus(root) == 2);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

int main(void)
{
	const char *temporary = getenv("TMPDIR");
	snprintf(root, sizeof root, "%s/ck-limits-XXXXXX", temporary ? temporary : "/tmp");
	if (!mkdtemp(root))
		return 1;
	RUN(the_tightest_v2_limit_on_the_way_up_counts);
	RUN(a_v1_container_sees_its_own_at_the_top);
	nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	return test_status();
}

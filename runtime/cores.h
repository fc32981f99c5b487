/* How much of the machine this process may use. */
#ifndef TG_RUNTIME_CORES_H
#define TG_RUNTIME_CORES_H

/* The cores' worth of time, rounded up, that the tightest of the process's control groups allows,
 * or INT_MAX if none has a quota. `membership` is a file like /proc/self/cgroup, and `mounts` a
 * folder like /sys/fs/cgroup. */
int tg_quota_cores(const char *membership, const char *mounts);

#endif

#!/bin/busybox sh
# The guest's first process.
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/usr/bin:/bin CI=true
mkdir -p /proc /sys /dev /run /tmp /var/tmp
chmod 1777 /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t securityfs securityfs /sys/kernel/security
mount -t cgroup2 cgroup2 /sys/fs/cgroup

echo "Linux $(uname -r) on $(nproc) CPUs"
@TESTS@
reboot -f

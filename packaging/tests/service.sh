#!/bin/sh
# The life of the .deb on a bare Debian. It changes the system, so it runs only in a guest.
grep -q flamed.test_guest /proc/cmdline || exit 1

as() {
    user=$1
    shift
    setpriv --reuid="$user" --regid="$user" --init-groups "$@"
}
property() { systemctl show --value --property "$1" flamed; }
may_administer() { property CapabilityBoundingSet | grep -q cap_sys_admin; }
samples_between() { flamectl collapse "@$1..@$2" 2>/dev/null | awk '{ sum += $NF } END { print sum }'; }

installs_and_starts_on_debians_default_settings() {
    [ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 3 ]
    dpkg --install flamed.deb
    [ -z "$(dpkg --verify flamed)" ]
    systemctl is-enabled flamed
    may_administer
    flamectl status
    [ -z "$(systemd-analyze verify flamed.service 2>&1)" ]
}

has_its_manual() {
    man flamed | grep -q -e --retention
    man flamectl-diff | grep -q -e --fail-over
    bash -c '. /usr/share/bash-completion/completions/flamectl.bash && complete -p flamectl'
}

blames_a_function_with_the_units_own_capabilities() {
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    rm /etc/systemd/system/flamed.service.d/perf-events.conf
    printf 'window = "1s"\n' >>/etc/flamed/flamed.toml
    systemctl daemon-reload
    systemctl restart flamed
    if may_administer; then false; fi
    sh blame.sh ./shop
    timeout 3 dd if=/dev/zero of=/dev/null || true
    flamectl collapse 10s --comm dd | grep -q 'vfs_read_\[k\]'
    flamectl collapse 5m --cgroup /system.slice/check.service | grep -q take_order
    journalctl --quiet --unit flamed >journal
    grep -q ' INFO ' journal
    if grep -e ' WARN ' -e ' ERROR ' journal; then false; fi
}

shows_the_host_to_its_group_alone() {
    useradd --user-group --groups flamed member
    useradd --user-group other
    as member flamectl top 5m | grep -q take_order
    as other flamectl status
    if as other flamectl top 5m 2>&1 | grep take_order; then false; fi
    if as other ls /var/lib/flamed; then false; fi
    as other flamectl record -d 2s -F 99 -o /tmp/own.folded -- timeout 4 ./shop || [ $? = 124 ]
    grep -q ';main;take_order' /tmp/own.folded
}

keeps_history_and_settings_in_an_upgrade() {
    end=$(($(date +%s) - 2))
    samples=$(samples_between 0 $end)
    old=$(property MainPID)
    dpkg-deb --raw-extract flamed.deb next
    sed -i 's/^Version: .*/&+next/' next/DEBIAN/control
    dpkg-deb -Znone --build next next.deb
    dpkg --install next.deb
    [ "$(property MainPID)" != "$old" ]
    if may_administer; then false; fi
    grep -q '^window = "1s"' /etc/flamed/flamed.toml
    [ "$samples" -gt 200 ]
    [ "$(samples_between 0 $end)" = "$samples" ]
}

is_restarted_when_it_hangs_and_not_before() {
    printf '[Service]\nWatchdogSec=10s\nTimeoutAbortSec=1s\n' >/etc/systemd/system/flamed.service.d/short.conf
    systemctl daemon-reload
    systemctl restart flamed
    sleep 15
    [ "$(property NRestarts)" = 0 ]
    kill -STOP "$(property MainPID)"
    timeout 90 sh -c 'until journalctl -u flamed | grep -q "Watchdog timeout"; do sleep 1; done'
    timeout 90 sh -c 'until flamectl status >/dev/null 2>&1; do sleep 1; done'
    [ "$(property NRestarts)" = 1 ]
}

leaves_only_the_history_when_purged() {
    dpkg --purge flamed
    if systemctl is-active flamed; then false; fi
    [ ! -e /etc/flamed ] && [ ! -e /run/flamed ] && [ -s /var/lib/flamed/format ]
}

passed=0
for test in installs_and_starts_on_debians_default_settings has_its_manual \
    blames_a_function_with_the_units_own_capabilities shows_the_host_to_its_group_alone \
    keeps_history_and_settings_in_an_upgrade is_restarted_when_it_hangs_and_not_before \
    leaves_only_the_history_when_purged; do
    # As a condition, the subshell would ignore -e.
    (set -ex && $test) >log 2>&1
    status=$?
    if [ $status != 0 ]; then
        cat log
        journalctl --no-pager --unit flamed
        echo "test result: FAILED. $test"
        exit 1
    fi
    echo "test $test ... ok"
    passed=$((passed + 1))
done
echo "test result: ok. $passed passed; 0 failed"

#!/bin/sh
# Usage: install.sh CORE_DEB DEB...
# Runs once inside a new image, and turns the Debian base into a Jetson.
set -eu
lab=/usr/lib/jetson-lab

. /usr/lib/os-release
ubuntu=${VERSION_ID%%.*}

if [ "$ubuntu" -ge 22 ]; then printf 'HOME_MODE\t0750\n' >> /etc/login.defs; fi
useradd --create-home --shell /bin/bash --groups sudo,video,audio,adm nvidia
install -d -o nvidia -g nvidia -m 700 /home/nvidia/.ssh
install -o nvidia -g nvidia -m 600 /dev/null /home/nvidia/.ssh/authorized_keys
groupadd --system crontab
install -d /var/spool/cron
install -d -g crontab -m 1730 /var/spool/cron/crontabs

cp /bin/uname $lab/uname
install -m 755 $lab/onboard/uname.sh /bin/uname
ln -s /opt/python/bin/python3 /usr/bin/python3
python3.11 -m compileall -q $lab/onboard

# The first ones would reach the host's kernel; the others have nothing to do, or do it at random times.
systemctl --quiet mask \
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
    systemd-sysctl.service systemd-modules-load.service systemd-remount-fs.service modprobe@.service \
    systemd-journald-audit.socket sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount systemd-pstore.service \
    fstrim.timer e2scrub_all.timer e2scrub_reap.service getty.target console-getty.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer systemd-tmpfiles-clean.timer \
    systemd-ask-password-console.path systemd-ask-password-wall.path
systemctl --quiet enable gpu-first-use.service
systemctl --quiet set-default multi-user.target
if [ "$ubuntu" -ge 24 ]; then
    install -m 755 $lab/onboard/sshd-socket-generator.sh /usr/lib/systemd/system-generators/sshd-socket-generator
    systemctl --quiet disable ssh.service
    systemctl --quiet enable ssh.socket
    systemctl --quiet add-requires ssh.service ssh.socket
fi

# Boards have no network: their apt sources are on their own disk.
: > /etc/apt/sources.list
: > /etc/resolv.conf
: > /etc/motd
rm -f /etc/update-motd.d/*
dpkg --install "$1"
shift
dpkg --install "$@"
apt-get update -o APT::Update::Error-Mode=any
ldconfig

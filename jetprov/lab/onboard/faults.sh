#!/bin/sh
# Usage: faults.sh KIND [ARGUMENT...]
# The faults that are played on the board itself.
set -eu
script_fails=/var/lib/jetson-lab/script-fails
# Root's PATH, and the one that apt gives dpkg, have this before the real one in /usr/bin.
saboteur=/usr/sbin/dpkg-deb
clock=/etc/jetson-lab-clock
clock_for_sudo=/etc/sudoers.d/jetson-lab-clock
clock_for_ssh="session required pam_env.so envfile=$clock"

hold_apt_locks() {
    # A process is named after its script; this is the name that the real culprit has in ps.
    holder=/run/jetson-lab/unattended-upgr
    if systemctl --quiet is-active unattended-upgr; then return; fi
    cat > $holder <<'END'
#!/usr/bin/python3.11 -IS
import fcntl, os, signal, socket
for name in ("lib/dpkg/lock-frontend", "lib/dpkg/lock", "lib/apt/lists/lock", "cache/apt/archives/lock"):
    fcntl.lockf(os.open(f"/var/{name}", os.O_RDWR | os.O_CREAT, 0o640), fcntl.LOCK_EX)
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
signal.pause()
END
    chmod 755 $holder
    systemd-run --quiet --collect --unit unattended-upgr --service-type notify $holder
}

# dpkg has dpkg-deb extract each package's scripts. The next time, it gets a postinst that fails.
spoil_next_postinst() {
    touch $script_fails
    cat > $saboteur <<END
#!/bin/sh
[ "\$1" = --control ] || exec /usr/bin/dpkg-deb "\$@"
/usr/bin/dpkg-deb "\$@" || exit
rm $saboteur
cd "\$3"
[ ! -e postinst ] || mv postinst postinst-own
cat > postinst <<'POSTINST'
#!/bin/sh
if [ -e $script_fails ]; then echo "lab fault: this script fails" >&2; exit 1; fi
[ ! -e "\$0-own" ] || exec "\$0-own" "\$@"
POSTINST
chmod 755 postinst
END
    chmod 755 $saboteur
}

shift_clock() {
    if ! LD_PRELOAD=$1 FAKETIME=$2 date +%Y | grep -qx 1970; then
        echo "the host's libfaketime does not work on the board" >&2
        exit 1
    fi
    printf '%s\n' "LD_PRELOAD=$1" "FAKETIME=$2" FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 > $clock
    echo "Defaults env_file=$clock" > $clock_for_sudo
    grep -qxF "$clock_for_ssh" /etc/pam.d/sshd || echo "$clock_for_ssh" >> /etc/pam.d/sshd
}

clear_all() {
    if systemctl --quiet is-active unattended-upgr; then systemctl stop unattended-upgr; fi
    if [ -e $clock ]; then sed -i "\\|$clock_for_ssh|d" /etc/pam.d/sshd; fi
    rm -f $script_fails $saboteur $clock_for_sudo $clock
}

case $1 in
apt-lock) hold_apt_locks ;;
failing-script) spoil_next_postinst ;;
wrong-clock) shift_clock "$2" "$3" ;;
clear) clear_all ;;
esac

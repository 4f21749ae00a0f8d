#!/bin/sh
# Usage: enter.sh LAYERS COMMAND...
# Runs as PID 1 of new namespaces, in a folder that holds upper/. Mounts a board's root and runs the
# command in it. Every mount is private to these namespaces and goes away with them.
set -eu
layers=$1
shift

# "volatile" spares the host a sync at each unmount; the price is a fresh work folder at each mount.
# It would hide every fsync from a disk that can lose data.
volatile=,volatile
[ ! -d lost+found ] || volatile=
rm -rf work
mkdir -p work root
mount -t overlay overlay root \
    -o "lowerdir=$layers,upperdir=upper,workdir=work$volatile,index=off,metacopy=off,redirect_dir=on"
cd root

mount -t proc proc proc
# These reach the kernel that the board shares with the host.
for shared in sys sysrq-trigger irq bus fs; do
    if [ -e "proc/$shared" ]; then mount --bind -o ro "proc/$shared" "proc/$shared"; fi
done
for folder in run sys dev; do mount -t tmpfs -o mode=755,nosuid tmpfs "$folder"; done

mkdir -p dev/pts dev/shm sys/fs/cgroup
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx

pivot_root . mnt
hash -r
umount -l /mnt
cd /
exec "$@"

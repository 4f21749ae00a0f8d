#!/bin/bash
# The host's uname, with the kernel that this board booted in place of the host's.
real=/usr/lib/jetson-lab/uname
answer=$(exec -a uname "$real" "$@") || exit
answer=${answer/"$("$real" -v)"/$(< /proc/sys/kernel/version)}
printf '%s\n' "${answer/"$("$real" -r)"/$(< /proc/sys/kernel/osrelease)}"

# The first argument is how many seconds to wait for the locks of apt and dpkg.
set -u
patience=$1
shift
export DEBIAN_FRONTEND=noninteractive DEBIAN_PRIORITY=critical APT_LISTCHANGES_FRONTEND=none

# Only apt 2 waits or names the holder by itself, and then only for one of the four locks.
lock_holder() {
    find /proc/[0-9]*/fd -maxdepth 1 \( -lname '/var/lib/dpkg/lock*' -o -lname /var/lib/apt/lists/lock \
        -o -lname /var/cache/apt/archives/lock \) -printf '%h %f %l\n' 2>/dev/null |
        while read -r folder descriptor file; do
            process=${folder%/fd}
            if grep -qs '^lock:' "$process/fdinfo/$descriptor"; then
                # Its name only: a command line can hold a password.
                echo "$file is held by process ${process#/proc/} ($(cat "$process/comm" 2>/dev/null))"
                break
            fi
        done
}

waited=0
await_locks() {
    while holder=$(lock_holder) && [ -n "$holder" ]; do
        if [ "$waited" -ge "$patience" ]; then
            echo "$holder, still after $patience s. Let it finish, or raise lock_timeout." >&2
            return 75
        fi
        [ "$waited" -gt 0 ] || echo "waiting: $holder"
        waited=$((waited + 1))
        sleep 1
    done
}

# Someone can take a lock between the look and the command.
patiently() {
    while :; do
        await_locks || return
        "$@" </dev/null && return
        failure=$?
        [ -n "$(lock_holder)" ] || return "$failure"
        waited=$((waited + 1))
    done
}

# To apt-get, a source that it cannot reach is only a warning. Its option against that is newer than JetPack 4.
update_lists() {
    updated=$(stat -c %Y /var/lib/apt/lists)
    said=$(patiently apt-get update -q "$@" 2>&1)
    status=$?
    printf '%s\n' "$said"
    case $said in *"W: Failed to fetch "* | *"W: Some index files failed"*) status=100 ;; esac
    # The folder's time tells the age of the lists, also after apt has replaced some of them.
    [ "$status" != 0 ] || updated=$(date +%s)
    touch -d "@$updated" /var/lib/apt/lists
    return "$status"
}


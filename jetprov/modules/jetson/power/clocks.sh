#!/bin/sh
# Written by jetprov. Locks or unlocks the clocks: jetprov-clocks lock|unlock
set -u
stored=/run/jetprov-clocks.conf
took_the_fan=/run/jetprov-clocks.fan
fan_control=/sys/devices/pwm-fan/temp_control
cpus='/sys/devices/system/cpu/cpu[0-9]*'
gpus='/sys/class/devfreq/*.gpu /sys/class/devfreq/*.g[apv]1[01]b /sys/class/devfreq/gpu-*'
bwmgr=/sys/class/devfreq/bwmgr
memory_locks='/sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked /sys/kernel/debug/clk/override.emc/clk_state'
switches="$cpus/cpuidle/state[0-9]*/disable $memory_locks /sys/kernel/debug/bpmp/debug/bwmgr/bwmgr_halt"

holds() { { read -r value <"$1" && [ "$value" = "$2" ]; } 2>/dev/null; }
at_ceiling() { { read -r ceiling <"$1max_freq" && holds "$1min_freq" "$ceiling"; } 2>/dev/null; }
present() { for path; do [ ! -e "$path" ] || echo "$path"; done; }
memory_is_locked() { grep -qsx 1 $memory_locks || at_ceiling $bwmgr/; }

# jetson_clocks exits 0 even when it fails, so read the clocks back.
is_locked() {
    for cpu in $cpus; do holds "$cpu/online" 0 || at_ceiling "$cpu/cpufreq/scaling_" || return 1; done
    found=$(present $gpus)
    for gpu in $found; do at_ceiling "$gpu/" || return 1; done
    [ -n "$found" ] && memory_is_locked
}

# Only what a lock changes. `jetson_clocks --store` would add the fan, the cores and the mode's caps.
store() {
    grep -Hs . $cpus/cpufreq/scaling_min_freq $bwmgr/min_freq $switches
    for gpu in $(present $gpus); do grep -Hs . "$gpu/min_freq" "$gpu/device/railgate_enable"; done
}

# Early in a boot the GPU's nodes are missing, and a running nvpmodel would undo the lock.
lock() {
    tries=0
    while [ "$tries" -lt 30 ]; do
        tries=$((tries + 1))
        if ! grep -qsx nvpmodel /proc/[0-9]*/comm; then
            [ -e $stored ] || [ -z "$(present $gpus)" ] || memory_is_locked || store >$stored
            # Early releases of r32 also take the fan from the kernel, and set it to full speed.
            automatic=$(cat $fan_control 2>/dev/null)
            /usr/bin/jetson_clocks </dev/null
            [ "$automatic" != 1 ] || holds $fan_control 1 || : >$took_the_fan
            is_locked && return 0
        fi
        sleep 1
    done
    echo "the clocks did not lock:" >&2
    /usr/bin/jetson_clocks --show >&2
    return 1
}

lowest_step() { tr -s ' ' '\n' <"$1" | grep . | sort -n | head -n 1; }

# For a lock that someone else made, since what came before it is not known.
lowest() {
    for folder in $(present $cpus/cpufreq); do
        echo "$folder/scaling_min_freq:$(lowest_step "$folder/scaling_available_frequencies")"
    done
    for folder in $(present $gpus $bwmgr); do
        echo "$folder/min_freq:$(lowest_step "$folder/available_frequencies")"
    done
    for file in $(present $switches); do echo "$file:0"; done
}

# jetson_clocks has no "off", and its --restore would put the fan back to an old state, even to none.
# A core that is off refuses the write. jetprov reads the clocks afterwards.
unlock() {
    { cat $stored || lowest; } 2>/dev/null | while read -r line; do
        case ${line%:*} in
        *min_freq | */disable | */railgate_enable | */mrq_rate_locked | */clk_state | */bwmgr_halt)
            echo "${line##*:}" 2>/dev/null >"${line%:*}" ;;
        esac
    done
    [ ! -e $took_the_fan ] || echo 1 >$fan_control
    rm -f $stored $took_the_fan
}

case "${1:-}" in
lock) lock ;;
unlock) unlock ;;
*) echo "usage: jetprov-clocks lock|unlock" >&2 && exit 2 ;;
esac

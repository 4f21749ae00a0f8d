#!/bin/sh
# Written by jetprov. Locks or unlocks the clocks: jetprov-clocks lock|unlock
set -u
stored=/run/jetprov-clocks.conf

# jetson_clocks exits 0 even when it fails, so read the clocks back.
is_locked() {
    /usr/bin/jetson_clocks --show | awk '
        function field(name) { return match($0, name "=[0-9]+") ? substr($0, RSTART + length(name) + 1, RLENGTH - length(name) - 1) : "" }
        /^Online CPUs:/ {
            spans = split($3, span, ",")
            for (i = 1; i <= spans; i++) if (span[i] != "") {
                ends = split(span[i], end, "-")
                for (core = end[1] + 0; core <= end[ends] + 0; core++) online["cpu" core ":"] = 1
            }
        }
        ($1 in online) || $1 ~ /^(GPU$|gpu-)/ { if (field("MinFreq") != field("MaxFreq")) free = 1 }
        $1 ~ /^(GPU$|gpu-)/ { gpu = 1 }
        $1 == "EMC" { memory = field("FreqOverride") == "" ? field("MinFreq") == field("MaxFreq") : field("FreqOverride") == 1 }
        END { exit !(gpu && memory && !free) }'
}

# Early in a boot the GPU's nodes are missing, and a running nvpmodel would undo the lock.
lock() {
    tries=0
    while [ "$tries" -lt 30 ]; do
        tries=$((tries + 1))
        if ! grep -qsx nvpmodel /proc/[0-9]*/comm; then
            shown=$(/usr/bin/jetson_clocks --show 2>&1)
            if [ ! -e "$stored" ] && printf %s "$shown" | grep -qi '^gpu' &&
                ! printf %s "$shown" | grep -q FreqOverride=1 && ! is_locked; then
                /usr/bin/jetson_clocks --store "$stored" </dev/null
            fi
            /usr/bin/jetson_clocks </dev/null
            is_locked && return 0
        fi
        sleep 1
    done
    echo "the clocks did not lock:" >&2
    /usr/bin/jetson_clocks --show >&2
    return 1
}

put() {
    value=$1
    shift
    for file; do [ ! -e "$file" ] || echo "$value" >"$file"; done
}

lowest_step() { tr -s ' ' '\n' <"$1" | grep . | sort -n | head -n 1; }

# jetson_clocks has no "off". Which cores are online is the power mode's business, not the stored file's.
unlock() {
    if [ -e "$stored" ]; then
        sed -i '\|/cpu[0-9]*/online:|d' "$stored"
        /usr/bin/jetson_clocks --restore "$stored" </dev/null
        rm -f "$stored"
        return 0
    fi
    # Someone else made this lock, and what came before it is not known.
    for folder in /sys/devices/system/cpu/cpu[0-9]*/cpufreq; do
        put "$(lowest_step "$folder/scaling_available_frequencies")" "$folder/scaling_min_freq"
    done 2>/dev/null
    for folder in /sys/class/devfreq/*.gpu /sys/class/devfreq/*.g[apv]1[01]b /sys/class/devfreq/gpu-*; do
        [ ! -d "$folder" ] || put "$(lowest_step "$folder/available_frequencies")" "$folder/min_freq"
    done
    put 0 /sys/devices/system/cpu/cpu[0-9]*/cpuidle/state[0-9]*/disable \
        /sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked \
        /sys/kernel/debug/bpmp/debug/bwmgr/bwmgr_halt \
        /sys/kernel/debug/clk/override.emc/clk_state
    return 0
}

case "${1:-}" in
lock) lock ;;
unlock) unlock ;;
*) echo "usage: jetprov-clocks lock|unlock" >&2 && exit 2 ;;
esac

#!/bin/bash
# The stand-in for nvfancontrol. It uses only the shell's own commands, so an idle board starts no process.
status=/var/lib/nvfancontrol/status
pid_file=/run/nvfancontrol.pid

if [ "$EUID" != 0 ]; then
    echo "NVFAN ERROR: Sudo permissions are required to execute nvfancontrol user daemon"
    exit 243
fi
if [ "$1" = -q ]; then
    { read -r pid <$pid_file && kill -0 "$pid"; } 2>/dev/null && exec cat $status
    echo "NVFAN ERROR: nvfancontrol is not running!"
    exit 253
fi

# The saved profile wins over the conf's default.
if [ ! -s $status ]; then
    while read -r key value _; do
        [ "$key" != FAN_DEFAULT_PROFILE ] || profile=$value
    done </etc/nvfancontrol.conf || exit
    printf 'FAN1:%s\n' "FAN_PROFILE:$profile" FAN_GOVERNOR:cont FAN_CONTROL:close_loop >$status
fi
echo $$ >$pid_file

exec 3<> <(:)
while read -r millidegrees </sys/class/thermal/thermal_zone0/temp; do
    wanted=$((millidegrees >= 80000 ? 255 : millidegrees >= 60000 ? 170 : 60))
    [ "$wanted" = "${pwm:-}" ] || echo $((pwm = wanted)) >/sys/class/hwmon/hwmon0/pwm1
    read -r -t 2 -u 3
done

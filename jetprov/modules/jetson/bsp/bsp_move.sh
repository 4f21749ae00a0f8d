# Installs packages that are on the board already. It can be run again after any interruption.
# apt has chosen them, and dpkg installs them: apt refuses to work on a half-done installation.
store=$1 staged=$2 record=$3 boot_label=$4 wanted=$5 unwanted=$6 held=$7 kept=$8 put_back=$9
extlinux=/boot/extlinux/extlinux.conf
export PATH="$PATH:/usr/sbin:/sbin"

# The move of a run that has died may still be going.
mkdir -p "$store" && exec 9>"$store/lock" && flock 9 || exit

listing() { dpkg-query -W -f='${db:Status-Status} ${Package}=${Version}\n' "$@"; }
present() { [ -z "$*" ] || listing "$@" 2>/dev/null | sed -E '/^(not-installed|config-files)/d; s/.* //; s/=.*//'; }
# By name: the list of a full board is longer than one argument may be.
in_state() { listing $(printf '%s\n' $wanted | cut -d= -f1) 2>/dev/null | sed -nE "s/^($1) //p"; }
pending() { [ -z "$wanted" ] || printf '%s\n' $wanted | grep -vxF "$(in_state installed)"; }
deb_of() { ls "$store/debs/${1%%=*}_$(printf %s "${1#*=}" | sed 's/:/%3a/')"_*.deb 2>/dev/null; }
bsp_state() { listing 'nvidia-l4t-*' | grep -v ' nvidia-l4t-bootloader='; }

unpack() {
    [ -z "$*" ] || patiently dpkg --force-confnew --auto-deconfigure --install $(for one; do deb_of "$one"; done)
}

# A package whose pre-dependency is not ready is left for the next pass. For the BSP that is always core.
install() {
    leaving=$(present $unwanted)
    [ -z "$leaving" ] || patiently dpkg --force-depends --force-hold --force-remove-reinstreq --remove $leaving || return
    core=$(pending | grep ^nvidia-l4t-core=) before=
    # If core's scripts refuse the board, nothing else may move. If it only waits for others, they follow.
    unpack $core || in_state 'unpacked|installed' | grep -qxF "$core" || return
    while left=$(pending) && [ "$left" != "$before" ]; do
        before=$left
        unpack $left
    done
    patiently dpkg --force-confnew --configure --pending && [ -z "$(pending)" ]
}

# Only over a stock file, so that nobody's later edit is lost.
put_back() {
    printf '%s\n' "$put_back" | while IFS= read -r path; do
        [ -f "$kept$path" ] && [ -f "$path" ] && is_stock "$path" || continue
        cp -a "$kept$path" "$path.jetprov" && sync "$path.jetprov" && mv "$path.jetprov" "$path" || exit
    done
}

# Installing a package lifts its hold, and the kernel's package selects the `primary` boot entry.
settle() {
    put_back
    restored=$?
    default=$(sed -nE 's/\s*(#.*)?$//; s/^\s*DEFAULT\s+//p' $extlinux 2>/dev/null)
    if [ -n "$boot_label" ] && [ "$default" != "$boot_label" ]; then
        LABEL=$boot_label awk '$1 == "DEFAULT" { $0 = "DEFAULT " ENVIRON["LABEL"] } 1' $extlinux >$extlinux.jetprov &&
            sync $extlinux.jetprov && mv $extlinux.jetprov $extlinux || return
    fi
    holding=$(present $held) waited=0
    [ -z "$holding" ] || patiently sh -c 'printf "%s hold\n" "$@" | dpkg --set-selections' sh $holding || return
    return "$restored"
}

move() {
    [ -n "$(pending)$(present $unwanted)" ] || [ -e "$store/unfinished" ] || return 0
    await_locks || return
    for package in $(pending); do
        if ! deb_of "$package" >/dev/null; then
            echo "$package is no longer in $store/debs, which keeps the packages of the last move only" >&2
            return 1
        fi
    done
    printf '%s\n' "$record" >"$store/unfinished.new" && sync -f "$store" &&
        mv "$store/unfinished.new" "$store/unfinished" && sync "$store" || return
    # What this boot started with. A reboot is due for as long as the packages differ from it.
    [ -e "$staged" ] || bsp_state >"$staged"
    install
    outcome=$?
    settle || outcome=1
    [ "$(bsp_state)" != "$(cat "$staged")" ] || rm -f "$staged"
    sync -f /boot "$store"
    [ "$outcome" = 0 ] || return "$outcome"
    rm -f "$store/unfinished" && sync "$store"
    for package in $wanted; do rm -f $(deb_of "$package"); done
}

# A daemon that a package starts must not inherit the lock.
(move) 9>&-

# Installs packages that are on the board already. It can be run again after any interruption.
store=$1 staged=$2 record=$3 boot_label=$4 wanted=$5 unwanted=$6 held=$7
extlinux=/boot/extlinux/extlinux.conf
export PATH=$PATH:/usr/sbin:/sbin

# The move of a run that has died may still be going.
mkdir -p "$store/nothing/partial" && exec 9>"$store/lock" && flock 9 || exit

state_of() { dpkg-query -W -f='${db:Status-Status} ${Version}' "$1" 2>/dev/null; }
is_present() { case $(state_of "$1") in "" | not-installed* | config-files*) return 1 ;; esac; }
deb_of() { ls "$store/debs/${1%%=*}_$(printf %s "${1#*=}" | sed 's/:/%3a/')"_*.deb 2>/dev/null; }
bsp_state() { dpkg-query -W -f='${Package} ${Version} ${db:Status-Status}\n' 'nvidia-l4t-*' | grep -v '^nvidia-l4t-bootloader '; }

# Installing a package lifts its hold, and the kernel's package selects the `primary` boot entry.
settle() {
    if [ -n "$boot_label" ] && [ "$(awk '$1 == "DEFAULT" { print $2 }' $extlinux)" != "$boot_label" ]; then
        LABEL=$boot_label awk '$1 == "DEFAULT" { $0 = "DEFAULT " ENVIRON["LABEL"] } 1' $extlinux >$extlinux.jetprov &&
            sync && mv $extlinux.jetprov $extlinux || return
    fi
    present=$(for name in $held; do ! is_present "$name" || echo "$name"; done)
    waited=0
    [ -z "$present" ] || patiently apt-mark hold $present >/dev/null
}

install() {
    # This fails where the interruption left dependencies unmet, which apt then mends.
    dpkg --force-confnew --configure -a </dev/null
    words= removal=--no-remove
    for package in $wanted; do
        [ "$(state_of "${package%%=*}")" = "installed ${package#*=}" ] || words="$words $(deb_of "$package")"
    done
    for name in $unwanted; do
        ! is_present "$name" || words="$words $name-" removal=
    done
    [ -z "$words" ] || patiently apt-get install --yes --reinstall --no-install-recommends $removal \
        --allow-downgrades --allow-change-held-packages --ignore-hold \
        -o Dpkg::Options::=--force-confnew -o Dpkg::Use-Pty=0 -o APT::Sandbox::User=root \
        -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$store/nothing" \
        -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts="$store/nothing" \
        -o Dir::State::Lists="$store/nothing" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= $words
}

move() {
    await_locks || return
    for package in $wanted; do
        if [ "$(state_of "${package%%=*}")" != "installed ${package#*=}" ] && ! deb_of "$package" >/dev/null; then
            echo "$package is no longer in $store/debs, which keeps the packages of the last move only" >&2
            return 1
        fi
    done
    printf '%s\n' "$record" >"$store/unfinished.new" && sync && mv "$store/unfinished.new" "$store/unfinished" || return
    # What this boot started with. A reboot is due for as long as the packages differ from it.
    [ -e "$staged" ] || bsp_state >"$staged"
    sync
    install
    outcome=$?
    settle || outcome=1
    [ "$(bsp_state)" != "$(cat "$staged")" ] || rm -f "$staged"
    sync
    [ "$outcome" = 0 ] || return "$outcome"
    rm -f "$store/unfinished" && sync
    for package in $wanted; do rm -f $(deb_of "$package"); done
}

# A daemon that a package starts must not inherit the lock.
(move) 9>&-

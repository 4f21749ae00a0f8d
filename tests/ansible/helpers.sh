# What a case's `setup` may call. It runs as root on each board.
set -euo pipefail
# Twins must get the same bytes.
export SOURCE_DATE_EPOCH=1600000000

# serve FOLDER PORT: the folder at http://127.0.0.1:PORT/, on the board itself.
serve() {
    systemd-run --quiet --unit "serve-$2" python3.11 -m http.server --bind 127.0.0.1 --directory "$1" "$2"
    until (: </dev/tcp/127.0.0.1/"$2") 2>/dev/null; do sleep 0.05; done
}

# deb FOLDER NAME VERSION [CONTROL LINE]: a package that owns /opt/NAME/version and the conffile /etc/NAME.conf.
deb() {
    local tree
    tree=$(mktemp -d) && chmod 755 "$tree"
    mkdir -p "$1" "$tree"/{DEBIAN,etc,"opt/$2"}
    echo "$3" >"$tree/opt/$2/version"
    echo "setting" >"$tree/etc/$2.conf"
    echo "/etc/$2.conf" >"$tree/DEBIAN/conffiles"
    printf '%s\n' "Package: $2" "Version: $3" "Architecture: all" "Maintainer: tests" "Description: $2" \
        "${@:4}" >"$tree/DEBIAN/control"
    dpkg-deb -Znone -b "$tree" "$1/$2_$3.deb" >/dev/null
    rm -r "$tree"
}

# index FOLDER: makes its packages a repository, for `deb [trusted=yes] copy:FOLDER ./`.
index() (
    cd "$1"
    for file in *.deb; do
        dpkg-deb -f "$file"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum <"$file" | cut -c-64)"
    done >Packages
    printf 'Date: Wed, 01 Jan 2020 00:00:00 UTC\nSHA256:\n %s %s Packages\n' \
        "$(sha256sum <Packages | cut -c-64)" "$(stat -c %s Packages)" >Release
)

# offer FOLDER: the same, and apt knows of it.
offer() {
    index "$1"
    echo "deb [trusted=yes] copy:$1 ./" >/etc/apt/sources.list.d/offered.list
    apt-get update -qq
}

# unit NAME: a service that runs until it is stopped, and counts its starts and reloads in /opt/NAME.log.
unit() {
    printf '%s\n' "[Service]" "ExecStartPre=/bin/sh -c 'echo start >>/opt/$1.log'" "ExecStart=/bin/sleep infinity" \
        "ExecReload=/bin/sh -c 'echo reload >>/opt/$1.log'" "[Install]" "WantedBy=multi-user.target" \
        >"/etc/systemd/system/$1.service"
    systemctl daemon-reload
}

# wheel FOLDER NAME VERSION [REQUIREMENT]: an empty Python package.
wheel() (
    mkdir -p "$1" && cd "$(mktemp -d -p /run)" && mkdir "$2-$3.dist-info"
    printf '%s\n' "Metadata-Version: 2.1" "Name: $2" "Version: $3" ${4:+"Requires-Dist: $4"} >"$2-$3.dist-info/METADATA"
    printf '%s\n' "Wheel-Version: 1.0" "Root-Is-Purelib: true" "Tag: py3-none-any" >"$2-$3.dist-info/WHEEL"
    touch "$2-$3.dist-info/RECORD"
    python3.11 -m zipfile -c "$1/$2-$3-py3-none-any.whl" "$2-$3.dist-info"
)

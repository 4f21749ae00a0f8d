#!/bin/sh
# The stand-in for Ubuntu 24.04's generator. sshd's ports reach ssh.socket at boot and at each daemon-reload.
mkdir -p "$1/ssh.socket.d"
cat /etc/ssh/sshd_config.d/*.conf /etc/ssh/sshd_config | awk '
    tolower($1) == "port" { ports[$2]; any_port = 1 }
    tolower($1) == "listenaddress" { addresses[$2]; any_address = 1 }
    END {
        if (!any_port) ports[22]
        if (!any_address) addresses["0.0.0.0"]
        print "[Socket]\nListenStream="
        for (address in addresses) {
            if (address ~ /^([^:]*|\[.*\]):[0-9]+$/) print "ListenStream=" address
            else for (port in ports) print "ListenStream=" (address ~ /:/ ? "[" address "]" : address) ":" port
        }
    }' >"$1/ssh.socket.d/addresses.conf"

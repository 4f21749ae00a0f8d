# Boards share the host's kernel. Plain files stand in for the setting and for /proc/modules, and a script
# for modprobe.
setup: |
  echo 60 >/run/swappiness; mount --bind /run/swappiness /proc/sys/vm/swappiness
  printf '# Mine\nvm.gone=1\n' >/etc/sysctl.conf
  for release in $(uname -r) $(python3.11 -c 'import os; print(os.uname().release)'); do
    mkdir -p /etc/modprobe.d /lib/modules/$release; echo kernel/net/built_in.ko >/lib/modules/$release/modules.builtin
  done
  cat >/usr/local/sbin/modprobe <<'END'
  #!/bin/sh
  case $1 in
    -n) ;;
    -r) rm -r /sys/module/$2; sed -i "/^$2 /d" /run/modules ;;
    unheard_of) exit 1 ;;
    *) mkdir -p /sys/module/$1; echo live >/sys/module/$1/initstate; echo "$* 0" >>/run/modules ;;
  esac
  END
  chmod +x /usr/local/sbin/modprobe; modprobe nouveau
  cat >/etc/python3.11/sitecustomize.py <<'END'
  import builtins
  real = builtins.open
  builtins.open = lambda path, *more, **named: real("/run/modules" if path == "/proc/modules" else path, *more, **named)
  END
probes:
  swappiness: head -1 /proc/sys/vm/swappiness
  modules: cat /run/modules
---
- {name: Saved and set, ansible.posix.sysctl: {name: vm.swappiness, value: 10, sysctl_file: /etc/sysctl.d/own.conf}}
- {name: Saved only, sysctl: {key: net.ipv4.ip_forward, val: true, reload: false}}
- {name: Removed, sysctl: {name: vm.gone, state: absent, reload: false}}
- {name: Load, community.general.modprobe: {name: can, params: debug=1, persistent: present}}
- {name: Built in, modprobe: {name: built_in}}
- {name: Unload, modprobe: {name: nouveau, state: absent}}
- {name: Unknown, modprobe: {name: unheard_of}, ignore_errors: true}

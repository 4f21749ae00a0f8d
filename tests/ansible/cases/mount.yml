setup: |
  mkdir /mnt/{old,resting,small} /opt/shared
  printf '%s\n' 'tmpfs /mnt/old tmpfs defaults 0 0' 'tmpfs /mnt/resting tmpfs defaults' 'tmpfs /mnt/small tmpfs size=1m 0 0' \
    '/old.swap none swap sw 0 0' >>/etc/fstab
  mount -a
probes:
  mounts: grep ' /mnt/' /proc/self/mounts | cut -d' ' -f1-4 | cut -d, -f1-3
---
- {name: Mounted, ansible.posix.mount: {path: /mnt/new/two words, src: tmpfs, fstype: tmpfs, opts: size=1m, state: mounted}}
- {name: Bound, mount: {name: /mnt/bound, src: /opt/shared, fstype: none, opts: bind, state: mounted}}
- {name: Larger, mount: {path: /mnt/small, src: tmpfs, fstype: tmpfs, opts: size=2m, state: mounted}}
- {name: Listed, mount: {path: /mnt/ssd, src: LABEL=ssd, fstype: ext4, boot: false, passno: 2, state: present}}
- {name: Swap, mount: {path: none, src: /new.swap, fstype: swap, opts: sw, state: present}}
- {name: Unmounted, mount: {path: /mnt/resting, state: unmounted}}
- {name: Absent, mount: {path: /mnt/old, state: absent}}
- {name: Remounted, mount: {path: /mnt/small, state: remounted}}
- {name: Cannot, mount: {path: /mnt/bad, src: /opt/none, fstype: none, opts: bind, state: mounted}, ignore_errors: true}

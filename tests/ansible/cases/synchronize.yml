setup: |
  mkdir -p /opt/t/mirror/{stale,cache} && cd /opt/t/mirror && touch stale/file extra cache/kept.pyc
  echo 'nvidia ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/rsync
files:
  site/index.html: index
  site/bin/tool: "#!/bin/sh\n"
  site/bin/skip.pyc: x
---
- {name: Folder, ansible.posix.synchronize: {src: site, dest: /opt/t/whole, use_ssh_args: true}}
- name: Mirror
  ansible.posix.synchronize: {src: site/, dest: /opt/t/mirror, delete: true, rsync_opts: ["--exclude=*.pyc"], use_ssh_args: true}
- {name: File, ansible.posix.synchronize: {src: site/bin/tool, dest: /opt/t/renamed, use_ssh_args: true}}
- {name: As a user, ansible.posix.synchronize: {src: site/, dest: /home/nvidia/site, copy_links: true, use_ssh_args: true}, become: false}

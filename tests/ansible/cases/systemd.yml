setup: |
  for name in camera running masked freed; do unit $name; done
  mv /etc/systemd/system/{masked,freed}.service /usr/lib/systemd/system
  systemctl daemon-reload; systemctl enable -q --now running; systemctl mask -q freed
  printf '#!/bin/sh\n### BEGIN INIT INFO\n# Provides: old\n# Default-Start: 2 3 4 5\n# Default-Stop:\n### END INIT INFO\n' >/etc/init.d/old
  chmod +x /etc/init.d/old; update-rc.d old defaults
  mkdir -p /etc/systemd/system/user@.service.d /etc/systemd/user
  printf '[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n' >/etc/systemd/system/user@.service.d/lab.conf
  printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=default.target\n' >/etc/systemd/user/own.service
  systemctl daemon-reload; systemctl start user@1000
probes:
  own: runuser -u nvidia -- env XDG_RUNTIME_DIR=/run/user/1000 systemctl --user is-active own
---
- {name: Reload units, systemd: {daemon_reload: true}}
- {name: Start, service: {name: camera, state: started, enabled: yes}}
- {name: Reload, service: {name: camera, state: reloaded}}
- {name: Restart, systemd_service: {unit: camera.service, state: restarted, daemon_reexec: true}}
- {name: Stop, systemd: {name: running, state: stopped, enabled: false}}
- {name: Mask, systemd: {name: masked, masked: true}}
- {name: Unmask, systemd: {name: freed, masked: false, enabled: true}}
- {name: Init script, systemd: {name: old, enabled: false}}
- {name: User's own, systemd: {name: own, scope: user, state: started, enabled: true}, become: false}
- {name: Unknown, service: {name: unheard-of, state: started}, ignore_errors: true}
- {name: Ask, systemd: {name: camera}, register: camera}
- {name: Facts, service_facts: }
- name: Results
  copy:
    dest: /opt/results
    content: |
      {{ camera.status.ActiveState }} {{ camera.status.SubState }}
      {% for name in ['camera', 'running', 'masked', 'freed', 'ssh', 'user@', 'user@1000', 'gpu-first-use'] %}
      {{ ansible_facts.services[name ~ '.service'] | dictsort | map('join', '=') | join(' ') }}
      {% endfor %}

setup: |
  for name in one two three; do touch /opt/$name /opt/$name.1; done
  update-alternatives --install /usr/local/bin/auto auto /opt/one 10
  update-alternatives --install /usr/local/bin/auto auto /opt/three 5; update-alternatives --set auto /opt/one
  printf '# Mine\n* * * * * true\n#Ansible: old\n@daily old\n' | crontab -
probes:
  zone: timedatectl show -p Timezone
  name: uname -n
  locales: locale -a
  alternatives: for name in tool auto; do update-alternatives --query $name; done
  crontabs: crontab -l; crontab -u nvidia -l
differs:
  "run ? file /etc/machine-info: *-PRETTY_HOSTNAME=*+absent": Ansible also sets a name for display.
  "run ? file /var/spool/cron/crontabs/": crontab notes the time and its input's name. The probe compares the rest.
---
- {name: Ping, ping: , register: pinged, failed_when: pinged.ping != 'pong'}
- {name: Zone, community.general.timezone: {name: Europe/Berlin}}
- {name: No zone, timezone: {name: Europe/Nowhere}, ignore_errors: true}
- {name: Host name, hostname: {name: localhost.test}}
- {name: Locale, locale_gen: {name: de_DE.UTF-8}}
- {name: Locale that is there, locale_gen: {name: C.UTF-8}}
- {name: No locale, locale_gen: {name: xx_XX.UTF-8}, ignore_errors: true}
- name: New alternative
  alternatives:
    {name: tool, link: /usr/local/bin/tool, path: /opt/one, subcommands: [{name: page, link: /opt/page, path: /opt/one.1}]}
- {name: Offered, alternatives: {name: tool, path: /opt/two, priority: 10, state: present}}
- {name: Automatic, alternatives: {name: auto, path: /opt/two, priority: 90, state: auto}}
- {name: Withdrawn, alternatives: {name: auto, path: /opt/three, state: absent}}
- {name: No program, alternatives: {name: tool, path: /opt/none}, ignore_errors: true}
- {name: Job, cron: {name: tidy, job: /opt/one, minute: 5, hour: "*/2"}}
- {name: Variable, cron: {name: MAILTO, env: true, job: nobody}}
- {name: No job, cron: {name: old, state: absent}}
- {name: User's job, cron: {name: boot, user: nvidia, special_time: reboot, job: /opt/two, disabled: true}}
- {name: Job in a file, cron: {name: own, cron_file: own, user: root, job: /opt/two, weekday: 1}}
- {name: Results, copy: {dest: /opt/results, content: "{{ ansible_hostname }} {{ ansible_nodename }}"}}

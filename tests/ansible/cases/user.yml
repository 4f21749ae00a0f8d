setup: |
  useradd -m leaver; useradd -m mover; useradd -M homeless; groupadd namesake; groupadd old; groupadd -g 4000 moved
probes:
  key: ssh-keygen -lf /home/keyed/.ssh/id_ed25519 | cut -d' ' -f1,3-; stat -c '%a %U %n' /home/keyed/.ssh{,/*}
differs:
  "run ? file /home/keyed/.ssh/id_ed25519": Keys are random. The probe compares the rest.
---
- {name: Group, group: {name: cameras, gid: 3000}}
- {name: System group, group: {name: daemons, system: true}, register: daemons}
- {name: Group's id, group: {name: moved, gid: 4001}}
- {name: No group, group: {name: old, state: absent}}
- name: User
  user: {name: camera, groups: [video, cameras], shell: /bin/bash, comment: A camera, password: $6$salt$one}
  register: camera
- name: System user
  user: name=worker system=yes createhome=no group=cameras groups=video,audio uid=700
- {name: Append, user: {name: nvidia, groups: cameras, append: true}}
- {name: Namesake, user: {name: namesake, expires: 2000000000, password: $6$salt$two, password_lock: true}}
- {name: Keeps its password, user: {name: namesake, password: $6$salt$three, update_password: on_create}}
- {name: Move, user: {name: mover, home: /home/moved, move_home: true, groups: "", password: $6$salt$four}}
- {name: Home, user: {name: homeless}}
- {name: Remove, user: {name: leaver, state: absent, remove: true}}
- {name: Key, user: {name: keyed, generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_comment: mine}, register: keyed}
- {name: Unknown group, user: {name: camera, groups: nowhere}, ignore_errors: true}
- {name: Getent, getent: {database: passwd, key: camera}}
- {name: Getent all, getent: {database: group}}
- {name: Getent none, getent: {database: hosts, key: no.such.invalid, fail_key: false}}
- {name: Getent fails, getent: {database: passwd, key: nobody-at-all}, ignore_errors: true}
- name: Results
  copy:
    dest: /opt/results
    content: |
      {{ camera.uid }} {{ camera.group }} {{ camera.home }} {{ camera.shell }} {{ daemons.gid }}
      {{ keyed.ssh_public_key.split()[2] }} {{ ansible_facts.getent_passwd.camera | join(',') }}
      {{ getent_group.cameras | join('/') }} {{ getent_hosts['no.such.invalid'] is none }}

setup: |
  useradd -m camera; useradd -m crowded; mkdir /srv/web /home/crowded/.ssh
  printf '# old\nssh-rsa AAAAold old\nssh-rsa AAAAone one\n' | tee /home/crowded/.ssh/authorized_keys >/opt/keys
  chown -R crowded: /home/crowded; chmod 600 /home/crowded/.ssh/authorized_keys
  echo 'ssh-ed25519 AAAAweb web' >/srv/web/keys; serve /srv/web 8000
differs:
  "run ? file /opt/keys: *--rw------- camera:camera*+-rw-r--r-- root:root": A file that exists keeps its owner and mode.
  "run ? file /home/crowded/.ssh/authorized_keys: *+# old": With exclusive, comments stay.
---
- {name: First, authorized_key: {user: camera, key: "ssh-rsa AAAAone one\nssh-rsa AAAAtwo two"}}
- name: Options
  ansible.posix.authorized_key:
    {user: camera, key: ssh-rsa AAAAthree, key_options: 'from="10.0.0.1",no-pty', comment: third key}
- {name: From the web, authorized_key: {user: camera, key: "http://127.0.0.1:8000/keys"}}
- {name: Beside the login's, authorized_key: {user: nvidia, key: ssh-rsa AAAAone one}}
- {name: Exclusive, authorized_key: {user: crowded, key: ssh-rsa AAAAone renamed, exclusive: true}}
- {name: Absent, authorized_key: {user: camera, key: ssh-rsa AAAAold, state: absent, path: /opt/keys, manage_dir: false}}
- {name: No key, authorized_key: {user: camera, key: nonsense}, ignore_errors: true}
- {name: No user, authorized_key: {user: nobody-at-all, key: ssh-rsa AAAAone}, ignore_errors: true}

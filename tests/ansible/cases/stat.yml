setup: |
  mkdir -p /opt/t/logs/old/older && cd /opt/t
  echo hello >file && chown nvidia:video file && chmod 4750 file && ln -s file link
  echo error >logs/a.log && echo fine >logs/.b.log && head -c 3000 /dev/zero >logs/old/c.log
  touch -d 2020-01-01 logs/old/older/d.txt
files:
  files/hello.sh: "#!/bin/sh\necho \"$1|$2|$PWD\" >/opt/t/said\nexit $3\n"
  files/plain.py: "open('/opt/t/python', 'w').write('ran')\n"
---
- {name: Stat, stat: "path=/opt/t/{{ item }}", loop: [file, link, logs, none], register: seen}
- {name: Follow, stat: {path: /opt/t/link, follow: true, checksum_algorithm: sha256}, register: followed}
- {name: Slurp, slurp: {src: /opt/t/file}, register: slurped}
- {name: Slurp nothing, slurp: {src: /opt/t/none}, ignore_errors: true}
- name: Find
  find: "{{ item | combine({'paths': '/opt/t/logs'}) }}"
  loop:
    - {patterns: "*.log,*.txt", recurse: true}
    - {hidden: true}
    - {file_type: directory, recurse: true, depth: 1}
    - {recurse: true, age: 30d}
    - {recurse: true, size: 1k}
    - {recurse: true, contains: err}
    - {recurse: true, file_type: any, use_regex: true, patterns: ["^[a-o]"], excludes: [older]}
  register: found
- {name: Fetch, fetch: {src: /opt/t/link, dest: fetched}, register: fetched}
- {name: Fetch flat, fetch: {src: /opt/t/logs/a.log, dest: flat/, flat: true}}
- {name: Fetch as, fetch: {src: /opt/t/logs/old/c.log, dest: flat/named, flat: true}}
- {name: Fetch nothing, fetch: {src: /opt/t/none, dest: fetched}, ignore_errors: true}
- {name: Fetch if there, fetch: {src: /opt/t/none, dest: fetched, fail_on_missing: false}}
- {name: Script, script: hello.sh "one two" three 0 chdir=/opt}
- {name: Script that fails, script: {cmd: hello.sh a b 3, chdir: /srv}, register: failed, ignore_errors: true}
- {name: Script once, script: {cmd: plain.py, executable: python3, creates: /opt/t/python}}
- {name: Temporary, tempfile: {state: directory, suffix: .x}, register: temporary}
- {name: Its mode, stat: {path: "{{ temporary.path }}"}, register: private}
- {name: Remove it, file: {path: "{{ temporary.path }}", state: absent}}
- name: Results
  copy:
    dest: /opt/t/results
    content: |
      {% set unstable = ['atime', 'mtime', 'ctime', 'dev', 'inode'] %}
      {% set on_request = ['mimetype', 'charset', 'version', 'attributes', 'attr_flags'] %}
      {% for one in seen.results + [followed] %}
      {% for key in one.stat | sort if key not in unstable + on_request %}{{ key }}={{ one.stat[key] }} {% endfor %}

      {% endfor %}
      {% for one in found.results %}
      {{ one.matched }} {{ one.files | map(attribute='path') | sort | join(' ') }}
      {% endfor %}
      {{ slurped.content | b64decode }} {{ fetched.checksum }} {{ failed.rc }} {{ private.stat.mode }}

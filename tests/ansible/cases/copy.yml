setup: |
  mkdir -p /opt/t/from/sub && cd /opt/t
  echo one >from/one && echo two >from/sub/two && chmod 750 from/one && ln -s one from/link
  for name in a b c d e real other; do echo old >$name; done
  ln -s real followed && ln -s other replaced && ln -s b own
files:
  files/tree/top: top
  files/tree/sub/run.sh: "#!/bin/sh\n"
  templates/list.j2: "  {% for n in [1, 2] %}\n{{ n }}\n  {% endfor %}\n"
  templates/other.j2: "{{ kept }} [[ 1 + 1 ]] é\n"
probes:
  backup: cat /opt/t/d.*~; stat -c %a /opt/t/d.*~
  inodes: stat -c %h /opt/t/hard; stat -c %Y /opt/t/dated
differs:
  "run ? file /opt/t/d.*~": The name of a backup holds the time.
---
- {name: Content, copy: {dest: /opt/t/new, content: hello, mode: "u+x", group: video}, register: made}
- {name: Folder, copy: {src: tree, dest: /opt/t/x/, directory_mode: "0750", mode: "0640", owner: nvidia}}
- {name: Preserve, copy: {src: tree/, dest: /opt/t/y, mode: preserve}}
- {name: New folders for a file, copy: {src: tree/top, dest: /opt/t/z/z/, directory_mode: "0700"}}
- {name: Remote folder, copy: {src: /opt/t/from, dest: /opt/t/to, remote_src: true}}
- {name: Remote contents, copy: {src: /opt/t/from/sub/, dest: /opt/t/to, remote_src: true}}
- {name: Remote file, copy: {src: /opt/t/from/one, dest: /opt/t/one, remote_src: true}}
- {name: Follow, copy: {dest: /opt/t/followed, content: new, follow: true}}
- {name: Do not follow, copy: {dest: /opt/t/replaced, content: new, mode: "0644"}}
- {name: Backup, copy: {dest: /opt/t/d, content: new, backup: true}}
- {name: Invalid, copy: {dest: /opt/t/e, content: new, validate: grep -q old %s}, ignore_errors: true}
- {name: Keep, copy: {dest: /opt/t/e, content: new, force: false, mode: "0600"}}
- {name: Blocks, template: {src: list.j2, dest: /opt/t/list1, trim_blocks: false}}
- {name: Stripped, template: {src: list.j2, dest: /opt/t/list2, lstrip_blocks: true, newline_sequence: '\r\n'}}
- name: Other signs
  template: {src: other.j2, dest: /opt/t/signs, variable_start_string: "[[", variable_end_string: "]]", output_encoding: latin-1}
- {name: Hard link, file: {src: /opt/t/a, dest: /opt/t/hard, state: hard}}
- {name: Hard link over a file, file: {src: /opt/t/a, dest: /opt/t/c, state: hard}, ignore_errors: true}
- {name: Symbolic, file: {path: /opt/t/x, mode: "a+rX,g-w", recurse: true}}
- {name: A link's own owner, file: {path: /opt/t/own, owner: nvidia, follow: false}}
- {name: A new link's owner, file: {path: /opt/t/mine, src: c, state: link, owner: nvidia, follow: false}}
- {name: Touch once, file: {path: /opt/t/flag, state: touch, modification_time: preserve, access_time: preserve}}
- {name: Dated, file: {path: /opt/t/dated, state: touch, modification_time: "202001020304.05", access_time: preserve}}
- {name: Folder's result, file: {path: /opt/t/p/q, state: directory, mode: "g+w"}, register: folder}
- name: Results
  copy:
    dest: /opt/t/results
    content: |
      {% for key in ['dest', 'checksum', 'mode', 'owner', 'group', 'uid', 'gid', 'size', 'state'] %}{{ made[key] }} {% endfor %}
      {% for key in ['path', 'mode', 'owner', 'state'] %}{{ folder[key] }} {% endfor %}

# The 30 tasks that every tool is given. deploy.py is the same for pyinfra.
- hosts: all
  become: true
  tasks:
    - file: {path: /opt/bench/dir1, state: directory, owner: root, mode: "0755"}
    - file: {path: /opt/bench/dir2, state: directory, owner: root, mode: "0755"}
    - file: {path: /opt/bench/dir3, state: directory, owner: root, mode: "0755"}
    - file: {path: /opt/bench/dir4, state: directory, owner: root, mode: "0755"}
    - file: {path: /opt/bench/dir5, state: directory, owner: root, mode: "0755"}

    - copy: {src: settings.conf, dest: /opt/bench/dir1/copied.conf, mode: "0644"}
    - copy: {src: settings.conf, dest: /opt/bench/dir2/copied.conf, mode: "0644"}
    - copy: {src: settings.conf, dest: /opt/bench/dir3/copied.conf, mode: "0644"}
    - copy: {src: settings.conf, dest: /opt/bench/dir4/copied.conf, mode: "0644"}
    - copy: {src: settings.conf, dest: /opt/bench/dir5/copied.conf, mode: "0644"}

    - template: {src: camera.conf.j2, dest: /opt/bench/dir1/rendered.conf, mode: "0640"}
    - template: {src: camera.conf.j2, dest: /opt/bench/dir2/rendered.conf, mode: "0640"}
    - template: {src: camera.conf.j2, dest: /opt/bench/dir3/rendered.conf, mode: "0640"}
    - template: {src: camera.conf.j2, dest: /opt/bench/dir4/rendered.conf, mode: "0640"}
    - template: {src: camera.conf.j2, dest: /opt/bench/dir5/rendered.conf, mode: "0640"}

    - lineinfile: {path: /opt/bench/lines.conf, regexp: "^key1=", line: key1=on, create: true}
    - lineinfile: {path: /opt/bench/lines.conf, regexp: "^key2=", line: key2=on, create: true}
    - lineinfile: {path: /opt/bench/lines.conf, regexp: "^key3=", line: key3=on, create: true}
    - lineinfile: {path: /opt/bench/lines.conf, regexp: "^key4=", line: key4=on, create: true}
    - lineinfile: {path: /opt/bench/lines.conf, regexp: "^key5=", line: key5=on, create: true}

    - {command: uname -r, changed_when: false}
    - {command: id -u, changed_when: false}
    - {command: hostname, changed_when: false}
    - {command: cat /opt/bench/lines.conf, changed_when: false}
    - {command: ls /opt/bench, changed_when: false}

    - {stat: {path: /opt/bench/dir1/copied.conf}, register: copied1}
    - {stat: {path: /opt/bench/dir2/copied.conf}, register: copied2}
    - {stat: {path: /opt/bench/dir3/copied.conf}, register: copied3}

    - apt: {name: sudo, state: present}
    - apt: {name: openssh-server, state: present}

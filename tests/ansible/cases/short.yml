# The short form: the most used modules and keywords. It needs no collection.
setup: |
  deb /srv/debs tool 1.0
  offer /srv/debs
  unit camera
files:
  templates/camera.conf.j2: |
    {% for size in sizes %}
    size={{ size }}
    {% endfor %}
---
- hosts: all
  become: true
  gather_facts: false
  vars:
    sizes: [720, 1080]
  tasks:
    - name: Folder
      file: {path: /opt/app/etc, state: directory, owner: nvidia, mode: 0750}
    - name: Template
      template: {src: camera.conf.j2, dest: /opt/app/etc/camera.conf, mode: "0640"}
      notify: Restart
    - name: User
      user: {name: camera, groups: video, append: true}
    - name: Lines
      lineinfile: {path: /opt/app/lines, line: "{{ item }}", create: true}
      loop: "{{ sizes }}"
    - name: Package
      apt: name=tool
    - name: Once
      shell: echo made > /opt/app/made
      args: {creates: /opt/app/made}
      register: once
    - name: After the first time only
      debug: {msg: made}
      when: once.changed
    - name: Fails
      command: /bin/false
      ignore_errors: true
  handlers:
    - name: Restart
      systemd: {name: camera, state: restarted, enabled: true}

- hosts: all
  become: true
  vars: {release: 2}
  tasks:
    - name: Folder
      file: {path: /opt/app/data, state: directory, owner: nvidia, mode: "0750"}
    - name: Model
      copy: {dest: /opt/app/data/model, content: "model {{ release }}\n", owner: nvidia, mode: "0640"}
    - name: Settings
      template: {src: app.conf.j2, dest: /opt/app/app.conf}
      notify: Restart
    - name: Swappiness
      lineinfile: {path: /etc/sysctl.conf, line: vm.swappiness=10}
    - name: Link
      file: {path: /opt/app/current, src: /opt/app/data, state: link}
    - name: Old logs
      file: {path: /opt/app/logs, state: absent}
    - name: Service
      systemd: {name: app, enabled: true, state: started}
  handlers:
    - name: Restart
      systemd: {name: app, state: restarted}

# A change that costs DLA contexts: yolo takes six of a core's sixteen slots, so only two contexts fit.
- hosts: agx-orin-*
  become: true
  tasks:
    - name: Swap in the new engine
      copy:
        src: /opt/models/yolo-dla.engine
        remote_src: true
        dest: /opt/models/resnet50-dla.engine

# The profiler shows no DLA work.
driver: {name: default, options: {managed: true}}
platforms: [{name: lab}]
prerun: false
provisioner:
  name: ansible
  playbooks:
    create: ../shared/create.yml
    prepare: ../shared/prepare.yml
    converge: ../shared/converge.yml
    side_effect: ../shared/side_effect.yml
    destroy: ../shared/destroy.yml
  inventory:
    group_vars:
      all:
        profiles: [agx-orin-35.1.0]
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, side_effect, verify, destroy]
verifier: {name: testinfra}

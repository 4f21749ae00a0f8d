# A patch release slows the profile switch.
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
        profiles: ["agx-xavier-32.7.2:2"]
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, side_effect, verify, destroy]
verifier: {name: testinfra}

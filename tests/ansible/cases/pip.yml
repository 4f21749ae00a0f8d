setup: |
  python3 -m ensurepip >/dev/null; ln -s /opt/python/bin/pip3 /usr/bin/pip3
  wheel /run/wheels base 1.0; wheel /run/wheels tool 1.0 base; wheel /run/wheels tool 2.10 base
  for name in listed stale gone; do wheel /run/wheels $name 1.0; done; wheel /run/wheels stale 2.0
  printf '[global]\nno-index = true\nfind-links = /run/wheels\n' >/etc/pip.conf
  pip3 install -q stale==1.0 gone; printf '# Pinned\nlisted==1.0\n' >/opt/requirements.txt
probes:
  system: pip3 list --format=freeze
  environment: /var/venv/bin/pip list --format=freeze
---
- {name: Version, pip: {name: tool, version: "1.0"}}
- {name: Range, pip: {name: "base>=1,<2, tool", executable: pip3}}
- {name: Requirements, pip: {requirements: requirements.txt, chdir: /opt, extra_args: --no-deps}}
- {name: Latest, pip: {name: stale, state: latest}}
- {name: Absent, pip: {name: gone, state: absent}}
- {name: Environment, pip: {name: [tool], virtualenv: /var/venv, virtualenv_command: python3 -m venv},
   environment: {TMPDIR: /run}}
- {name: Unknown, pip: {name: unheard-of}, ignore_errors: true}

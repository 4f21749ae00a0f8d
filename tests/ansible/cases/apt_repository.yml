setup: |
  deb /srv/web/one tool 1.0; index /srv/web/one; deb /srv/web/two other 1.0; index /srv/web/two
  cp -r /srv/web/two /srv/web/three; serve /srv/web 8000
  cd /etc/apt/sources.list.d
  echo 'deb [trusted=yes] copy:/srv/web/two ./' >gone.list
  echo '# deb [trusted=yes] copy:/srv/web/three ./' >disabled.list
probes:
  offered: apt-cache madison tool other
differs:
  "run ? file /etc/apt/sources.list: *-absent": Ansible deletes every list that is empty.
---
- {name: Add, apt_repository: {repo: "deb [trusted=yes]  http://127.0.0.1:8000/one ./"}}
- {name: Install from it, apt: {name: tool}}
- name: Named
  apt_repository: {repo: "deb-src http://127.0.0.1:8000/one stable main", filename: own, mode: "0600", update_cache: false, state: absent}
- name: With a mode
  apt_repository: {repo: "deb [trusted=yes] http://127.0.0.1:8000/two ./", filename: own, mode: "0600", update_cache: false}
- {name: Remove, apt_repository: {repo: "deb [trusted=yes] copy:/srv/web/two ./", state: absent}}
- {name: Enable, apt_repository: {repo: "deb [trusted=yes] copy:/srv/web/three ./"}}
- name: Broken
  apt_repository: {repo: "deb http://127.0.0.1:8000/missing stable main", update_cache_retries: 1, update_cache_retry_max_delay: 0}
  ignore_errors: true

setup: |
  deb /srv/debs base 1.0; deb /srv/debs tool 1.0 'Depends: base'; deb /srv/debs tool 2.0 'Depends: base'
  for name in other purged held stale; do deb /srv/debs $name 1.0; done
  deb /srv/debs held 2.0; deb /srv/debs stale 2.0; deb /srv/debs orphan 1.0; deb /srv/web loose 1.0; deb /srv/web fetched 1.0
  offer /srv/debs; serve /srv/web 8000
  apt-get install -qy purged held=1.0 stale=1.0 orphan; apt-mark auto orphan
  rm /var/lib/apt/lists/*Packages*
differs:
  "run 1 task Update alone: ansible changed, jetprov ok": Fresh package lists are not a change of the board.
---
- {name: Update alone, apt: {update_cache: true}}
- {name: Version, apt: {name: tool=1.0, cache_valid_time: 3600}}
- {name: Package, package: {name: [other], state: present}}
- {name: Latest, apt: {pkg: stale, state: latest}}
- {name: Hold, dpkg_selections: {name: held, selection: hold}}
- {name: Hold the tool, dpkg_selections: {name: tool, selection: hold}}
- {name: Hold nothing, dpkg_selections: {name: unheard-of, selection: hold}, ignore_errors: true}
- {name: Upgrade, apt: {upgrade: dist}}
- {name: File, apt: {deb: /srv/web/loose_1.0.deb}}
- {name: URL, apt: {deb: "http://127.0.0.1:8000/fetched_1.0.deb"}}
- {name: Purge, apt: {name: purged, state: absent, purge: true}}
- {name: Autoremove, apt: {autoremove: true}}
- {name: Unknown, apt: {name: unheard-of}, ignore_errors: true}
- {name: Facts, package_facts: {manager: auto}}
- name: Results
  copy:
    dest: /opt/results
    content: "{{ ansible_facts.packages | length }} {{ packages.tool[0].version }} {{ packages.tool[0].arch }}"

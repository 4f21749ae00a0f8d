setup: |
  mkdir -p /srv/www/sub /opt/t/into && cd /srv/www
  echo one >one.txt && echo two >two.txt && echo '{"n": [1, 2]}' >data.json && sha256sum two.txt one.txt >SUMS
  touch -d 2020-01-01 *
  for name in kept forced wrong; do echo mine >/opt/t/$name; done
  echo mine >/opt/t/old && touch -d 2019-01-01 /opt/t/old
  serve /srv/www 8000
differs:
  "run 2 task Save: ansible changed, jetprov ok": A file that has the answer already is not written again.
---
- hosts: all
  become: true
  gather_facts: false
  vars:
    site: http://127.0.0.1:8000
    one: sha256:2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806
  tasks:
    - {name: New, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/new, mode: "0755", owner: nvidia}, register: got}
    - {name: Into a folder, get_url: {url: "{{ site }}/two.txt", dest: /opt/t/into}}
    - {name: Newer here, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/kept}}
    - {name: Older here, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/old}}
    - {name: Forced, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/forced, force: true}}
    - {name: Checksum, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/wrong, checksum: "{{ one }}"}}
    - {name: Listed checksum, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/listed, checksum: "sha256:{{ site }}/SUMS"}}
    - {name: Bad checksum, get_url: {url: "{{ site }}/two.txt", dest: /opt/t/bad, checksum: "{{ one }}"}, ignore_errors: true}
    - {name: Not found, get_url: {url: "{{ site }}/none", dest: /opt/t/none}, ignore_errors: true}
    - {name: No folder, get_url: {url: "{{ site }}/one.txt", dest: /opt/t/no/file}, ignore_errors: true}
    - {name: A file URL, get_url: {url: "file:///srv/www/two.txt", dest: /opt/t/local}}
    - {name: JSON, uri: {url: "{{ site }}/data.json"}, register: data}
    - {name: Text, uri: {url: "{{ site }}/one.txt", return_content: true}, register: text}
    - {name: Redirected, uri: {url: "{{ site }}/sub"}, register: moved}
    - {name: Expected, uri: {url: "{{ site }}/none", status_code: [200, 404]}, register: expected}
    - {name: Refused, uri: {url: "{{ site }}/", method: POST, body: {a: 1}, body_format: json}, register: refused, ignore_errors: true}
    - {name: Save, uri: {url: "{{ site }}/two.txt", dest: /opt/t/saved, force: true}}
    - name: Results
      copy:
        dest: /opt/t/results
        content: |
          {{ got.dest }} {{ got.status_code }} {{ got.mode }} {{ got.owner }} {{ got.size }}
          {{ data.json.n }} {{ data.status }} {{ data.content_type }} {{ text.content }} {{ text.content_length }}
          {{ moved.redirected }} {{ moved.url }} {{ expected.status }} {{ refused.status }}

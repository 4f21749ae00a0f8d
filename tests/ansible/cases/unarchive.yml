setup: |
  mkdir -p /srv/www /srv/app-1/{bin,doc,empty} /opt/t/{a,b,c,d,e,f,g,h,i/app-1} && cd /srv
  echo run >app-1/bin/run && chmod 755 app-1/bin/run && echo é >app-1/doc/é.txt && ln -s bin/run app-1/link
  chown nvidia app-1/doc/é.txt && chown 4321:4321 app-1/empty && find app-1 -exec touch -hd 2020-01-01 {} +
  tar -czf www/app.tgz app-1 && tar --sort=name -cf www/app.tar app-1
  python3.11 -m zipfile -c www/app.zip app-1/bin
  echo text >www/text.tgz
  chown nvidia /opt/t/h /opt/t/i/app-1
  serve /srv/www 8000
probes:
  times: stat -c %Y /opt/t/a/app-1/bin/run
---
- {name: Remote, unarchive: {src: /srv/www/app.tgz, dest: /opt/t/a, remote_src: true}}
- {name: Owned, unarchive: {src: /srv/www/app.tar, dest: /opt/t/b, remote_src: true, owner: nvidia, group: video, mode: "o-rwx"}}
- {name: Stripped, unarchive: {src: /srv/www/app.tgz, dest: /opt/t/c, remote_src: true, extra_opts: [--strip-components=1]}}
- {name: URL, unarchive: {src: "http://127.0.0.1:8000/app.tgz", dest: /opt/t/d, remote_src: true, exclude: [doc]}}
- {name: Zip, unarchive: {src: /srv/www/app.zip, dest: /opt/t/e, remote_src: true, creates: /opt/t/e/bin/run}}
- {name: Bring it here, fetch: {src: /srv/www/app.tar, dest: files/, flat: true}, register: fetched}
- {name: Local, unarchive: {src: "{{ fetched.dest }}", dest: /opt/t/f, include: [app-1/bin]}}
- {name: As a user, unarchive: {src: /srv/www/app.tgz, dest: /opt/t/h, remote_src: true}, become: false}
- name: Folders stay as they are
  unarchive: {src: /srv/www/app.tgz, dest: /opt/t/i, remote_src: true, extra_opts: [--no-overwrite-dir], creates: /opt/t/i/app-1/bin}
- {name: No folder, unarchive: {src: /srv/www/app.tgz, dest: /opt/t/none, remote_src: true}, ignore_errors: true}
- {name: No archive, unarchive: {src: /srv/www/text.tgz, dest: /opt/t/g, remote_src: true}, ignore_errors: true}

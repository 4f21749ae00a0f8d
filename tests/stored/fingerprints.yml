# Tasks, by the start of the fingerprint that release 93add1e stored for each. Never change a line; add new ones.
"d33baf68c59a": {alternatives: {name: editor, path: /usr/bin/vi, subcommands: [{name: view, link: /usr/bin/view, path: /usr/bin/vi}]}}
"249182ba0feb": {apt: {name: [curl, jq=1.6-1], state: present}}
"e1298adbdfa0": {apt: {deb: /opt/app.deb}}
"94d5d3c48ef8": {apt_key: {url: "https://example.org/key.asc"}}
"522d2fc1b4c7": {apt_repository: {repo: "deb https://example.org/apt focal main"}}
"8d21463fd342": {authorized_key: {user: nvidia, key: "https://example.org/keys"}}
"ef8664c5c1bb": {blockinfile: {path: /etc/hosts, block: "10.0.0.1 camera"}}
"263835da5e10": {command: {cmd: make install, creates: /opt/app/bin}}
"d1956a2f1681": {shell: {cmd: make && make install, creates: /opt/app/bin}}
"2db09463bcca": {copy: {dest: /etc/motd, content: Hello, mode: "0644", owner: root}}
"ebdbd5b88c4e": {cron: {name: tidy, job: /opt/app/tidy, hour: "3"}}
"08f82dda3e0b": {dpkg_selections: {name: curl, selection: hold}}
"20a17e6515c0": {fetch: {src: /etc/motd, dest: fetched}}
"1f2049f3e7fd": {file: {path: /opt/app, state: directory, mode: "0755"}}
"ed67c1fed307": {get_url: {url: "https://example.org/model.onnx", dest: /opt/app/model.onnx}}
"e353198a5407": {git: {repo: "https://example.org/app.git", dest: /opt/app, version: v1}}
"6ff68da3717b": {group: {name: camera}}
"b15b3133e083": {hostname: {name: cam-01}}
"1786acca11aa": {jetson_bsp: {l4t: 35.4.1}}
"ed20cffbc1f6": {jetson_compute_cache: {src: ComputeCache, user: nvidia}}
"54ff752892b7": {jetson_engine: {dest: /opt/app/model.engine, onnx: model.onnx}}
"35320ed18fff": {jetson_library: {name: detector, src: libdetector.so}}
"7d523e8d037f": {jetson_library: {name: detector, builds: [{src: libdetector.so}]}}
"21727155d87a": {jetson_power: {mode: MAXN, clocks: true}}
"94dba49c9334": {lineinfile: {path: /etc/environment, regexp: ^TZ=, line: TZ=UTC}}
"d6618d5f4520": {locale_gen: {name: en_GB.UTF-8}}
"43a9df87c84c": {modprobe: {name: uvcvideo}}
"fe2dc2b1c23f": {mount: {path: /data, src: /dev/nvme0n1p1, fstype: ext4, state: mounted}}
"f31061937468": {pip: {name: [numpy==1.24.4]}}
"370a115ec768": {replace: {path: /etc/hosts, regexp: old, replace: new}}
"037f18a6d8cd": {script: {cmd: install.sh, creates: /opt/app/bin}}
"9fc5759a3818": {synchronize: {src: app/, dest: /opt/app}}
"0c33b1ba1119": {sysctl: {name: vm.swappiness, value: "10"}}
"ef88968c2978": {systemd: {name: app, state: started, enabled: true}}
"0d86c7fe0b5d": {template: {src: app.conf.j2, dest: /etc/app.conf}}
"988c592b8b5f": {timezone: {name: Europe/Paris}}
"1656c501180f": {unarchive: {src: app.tar.gz, dest: /opt/app}}
"c3952bb4c885": {uri: {url: "http://localhost:8000/health"}}
"7d1eb55a9d1b": {user: {name: camera, groups: [video]}}
"d444320bc677": {wait_for: {port: 8000}}

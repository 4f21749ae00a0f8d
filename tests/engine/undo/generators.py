"""Random tasks for every module that gives an undo. They share a few paths and names, so as to collide."""

SITE = "http://127.0.0.1:8000"
FILES = [f"/opt/app/{name}" for name in ("conf", "dos", "link", "new", "data/one", "data/new")]
FOLDERS = [f"/opt/app/{name}" for name in ("data", "empty", "fresh", "fresh/deep")]
KEY = """-----BEGIN PGP PUBLIC KEY BLOCK-----

mDMEay6GRRYJKwYBBAHaRw8BAQdAv1yYPKMscV5tBMyjdtqbtvToXg5bK/vnRu5m
zV8JS9O0DFRlc3Qga2V5IG9uZYiQBBMWCAA4FiEEVaWqqPMHZfSDLMUz91s+uCbR
9kwFAmsuhkUCGwMFCwkIBwIGFQoJCAsCBBYCAwECHgECF4AACgkQ91s+uCbR9kzC
oAEA226mY04nxOHX3XFXHXKK7ncppK5ZYkYVK9LsNz58MG0BAOnYA5ARtKvUhq+A
/kcaBz2EL7EAttMKPEByr89ydBUG
=jD4h
-----END PGP PUBLIC KEY BLOCK-----
"""

# With the functions of tests/ansible/helpers.sh.
SETUP = r"""
cd /opt/app; mkdir data empty; printf 'a=1\nb=\351\n' >conf; printf 'a=1\r\n' >dos; echo a=3 >data/one
ln -s conf link; chown -R nvidia:video data; chmod 2750 data; chmod 4711 dos
mkdir -p /srv/web/tree/sub; cd /srv/web; echo a=4 | tee tree/one tree/sub/two >page; ln -s one tree/link
tar -C tree -czf tree.tgz .; serve /srv/web 8000
git init -qb main /srv/repo; cd /srv/repo; git config user.name tests; git config user.email t@example.invalid
echo 1 >file; git add file; git commit -qm one; git tag v1; git branch side; git clone -q . /opt/checkout
echo 2 | tee file >more; git add more; git commit -qam two; echo mine >/opt/checkout/file
unit camera; unit running; systemctl enable -q --now running
useradd -m camera; groupadd crew; touch /opt/{one,two}
mkdir -p ~camera/.ssh; echo ssh-rsa AAAAone >~camera/.ssh/authorized_keys
mkdir -p /var/spool/cron/crontabs /mnt/old /etc/modprobe.d /etc/apt/keyrings
update-alternatives --quiet --install /usr/local/bin/tool tool /opt/one 10
echo 'tmpfs /mnt/old tmpfs size=1m 0 0' >>/etc/fstab; mount /mnt/old
echo kernel/built_in.ko >/lib/modules/$(uname -r)/modules.builtin
"""
SLOW_SETUP = r"""
for version in 1.0 2.0; do for name in tool stale; do
    deb /srv/debs $name $version; wheel /run/wheels $name $version
done; done
deb /srv/web/more other 1.0; index /srv/web/more; offer /srv/debs; apt-get install -qy stale=1.0
printf '[global]\nno-index = true\nfind-links = /run/wheels\n' >/etc/pip.conf
python3 -m venv /var/venv; /var/venv/bin/pip install -q stale==1.0
"""

# A list is a choice, and None leaves the argument out. Each module has one or more shapes of task.
_OWNED = {"mode": [None, "0600", "4755", "g+w,o-r"], "owner": [None, "nvidia"], "group": [None, "video"]}
_WRITTEN = _OWNED | {"backup": [None, True], "validate": [None, None, "test -s %s", "grep -q absent %s"]}
_EDITED = _WRITTEN | {"path": FILES}
_PRESENCE = ["present", "present", "absent"]

QUICK = {
    "copy": [
        _WRITTEN | {"dest": FILES, "content": ["a=1\n", "other"], "follow": [False, True]},
        _OWNED | {"src": ["tree", "tree/"], "dest": FOLDERS, "directory_mode": [None, "0700"]},
        {"src": ["/srv/web/tree", "/srv/web/page"], "dest": FOLDERS, "remote_src": True},
    ],
    "template": [_WRITTEN | {"src": "tree/one", "dest": FILES + FOLDERS}],
    "file": [
        {"path": FILES + FOLDERS, "state": "absent"},
        _OWNED | {"path": FOLDERS, "state": "directory", "recurse": [False, True]},
        _OWNED | {"path": FILES, "state": [None, "touch"], "follow": [False, True]},
        _OWNED | {"path": FILES[1:], "src": "/opt/app/conf", "state": ["link", "hard"], "force": True},
    ],
    "lineinfile": [
        _EDITED | {"line": ["a=2", "c=1"], "regexp": [None, "^a"], "create": True, "state": _PRESENCE}
    ],
    "blockinfile": [_EDITED | {"block": ["a=5", "x\ny"], "create": True, "state": _PRESENCE}],
    "replace": [_EDITED | {"regexp": ["=", "^."], "replace": ["==", ""]}],
    "get_url": [_WRITTEN | {"url": f"{SITE}/page", "dest": FILES + FOLDERS, "force": True}],
    "uri": [{"url": f"{SITE}/page", "dest": FILES, "mode": [None, "0600"]}],
    "unarchive": [
        _OWNED | {"src": ["/srv/web/tree.tgz", f"{SITE}/tree.tgz"], "dest": FOLDERS[:2], "remote_src": True},
        _OWNED | {"src": "tree.zip", "dest": FOLDERS[:2]},
    ],
    "synchronize": [{"src": ["tree", "tree/"], "dest": FOLDERS, "delete": [False, True]}],
    "git": [
        {"repo": ["/srv/repo", "file:///srv/repo"], "dest": ["/opt/checkout", "/opt/new/clone"]}
        | {"version": ["HEAD", "v1", "side"], "force": True}
    ],
    "tempfile": [{"state": ["file", "directory"], "path": ["/tmp", "/opt/app"]}],
    "systemd": [
        {"name": ["camera", "running"], "state": ["started", "stopped"], "enabled": [None, True, False]},
        {"name": "motd-news.timer", "masked": True},
    ],
    "group": [{"name": ["crew", "team"], "gid": [None, 4000, 4001], "state": _PRESENCE}],
    "user": [
        {"name": ["camera", "robot"], "shell": [None, "/bin/bash"], "comment": [None, "A user"]}
        | {"groups": [None, "video", "audio"], "append": [False, True], "password": [None, "*"]},
        {"name": ["camera", "robot"], "state": "absent", "remove": [False, True]},
    ],
    "authorized_key": [
        {"user": ["camera", "root"], "key": "ssh-rsa AAAAtwo", "exclusive": [False, True]},
        {"user": "camera", "key": "ssh-rsa AAAAone", "state": "absent"},
    ],
    "cron": [
        {"name": ["one", "two"], "job": "true", "hour": [1, 2], "user": "root", "cron_file": [None, "own"]}
    ],
    "alternatives": [
        {
            "name": "tool",
            "path": ["/opt/one", "/opt/two"],
            "priority": [5, 20],
            "state": ["selected", "auto", "absent"],
        }
    ],
    "mount": [
        {"path": ["/mnt/old", "/mnt/new/deep"], "src": "tmpfs", "fstype": "tmpfs", "opts": "size=2m"}
        | {"state": ["mounted", "present"]}
    ],
    # Boards share the host's kernel, so these two change files only.
    "sysctl": [
        {
            "name": "vm.swappiness",
            "value": [1, 2],
            "reload": False,
            "sysctl_file": [None, "/etc/sysctl.d/own.conf"],
        }
    ],
    "modprobe": [{"name": "built_in", "persistent": "present", "params": [None, "a=1"]}],
    "hostname": [{"name": ["localhost.one", "localhost.two"]}],
    "timezone": [{"name": ["Europe/Berlin", "Asia/Tokyo"]}],
    "apt_key": [{"data": KEY, "keyring": [None, "/etc/apt/keyrings/own.gpg"]}],
}
SLOW = {
    "apt": [{"name": ["tool", "stale"], "state": ["present", "latest"]}],
    "apt_repository": [
        {"repo": f"deb [trusted=yes] {SITE}/more ./", "filename": [None, "offered"], "state": _PRESENCE}
    ],
    "dpkg_selections": [{"name": ["stale", "sudo"], "selection": ["hold", "hold", "install"]}],
    "pip": [{"name": ["tool", "stale"], "state": ["present", "latest", "absent"], "virtualenv": "/var/venv"}],
    "locale_gen": [{"name": "de_DE", "state": _PRESENCE}],
    "jetson_power": [{"mode": [None, "MODE_15W", "MODE_30W_ALL"], "clocks": [True, True, False]}],
    "jetson_bsp": [{"l4t": ["32.7.2", "32.7.2", "unpinned"]}],
    "jetson_engine": [{"src": "/opt/models/resnet50-gpu.engine", "remote_src": True, "dest": FILES[3::2]}],
    "jetson_library": [{"name": "plain", "src": ["one/libplain.so", "two/libplain.so"]}],
    "jetson_compute_cache": [{"src": ["cache-one", "cache-two"], "user": ["nvidia", "root"]}],
}


def random_task(random, module):
    shape = random.choice((QUICK | SLOW)[module])
    chosen = {key: random.choice(value) if isinstance(value, list) else value for key, value in shape.items()}
    return {module: {key: value for key, value in chosen.items() if value is not None}}

"""What the tests of file modules share."""

from contextlib import contextmanager

STATE = """
find /opt/app /var/tmp -mindepth 1 -not -path '*/systemd-private*' -printf '%p %y %m %u:%g %l\\n' | sort
find /opt/app -type f -exec sha256sum {} + | sort
"""
_PORT = 8123


@contextmanager
def serving(work, script):
    """A web server on the board, for the folder that the script fills. Gives its URL and a log's reader."""
    work.sh(f"""
        set -e; rm -rf /srv/www /srv/www.log; mkdir /srv/www; cd /srv/www; {script}
        systemd-run --quiet --collect --unit www -p StandardError=file:/srv/www.log \\
            python3.11 -m http.server --bind 127.0.0.1 --directory /srv/www {_PORT}
        until (: </dev/tcp/127.0.0.1/{_PORT}) 2>/dev/null; do sleep 0.05; done
    """)
    try:
        yield (
            f"http://127.0.0.1:{_PORT}",
            lambda: work.sh("grep HTTP/1 /srv/www.log", check=False).splitlines(),
        )
    finally:
        work.sh("systemctl stop www")

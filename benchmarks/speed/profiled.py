"""The jetprov command, which then tells on standard error, as JSON, where its CPU time went."""

import atexit
import importlib._bootstrap
import json
import sys
import threading
import time
from collections import Counter

seconds, programs, thread = Counter(), [], threading.local()


def charging(function, account_of):
    """Time that a nested call has been charged is not charged again."""

    def charged(*arguments, **options):
        nested, began = vars(thread).setdefault("nested", [0]), time.thread_time()
        nested.append(0)
        try:
            return function(*arguments, **options)
        finally:
            spent = time.thread_time() - began
            seconds[account_of(*arguments)] += spent - nested.pop()
            nested[-1] += spent

    return charged


def noting_programs(exchange):
    def noting(session, requests, *arguments, **options):
        programs.extend(request["argv"] for request in requests if request["verb"] == "run")
        return exchange(session, requests, *arguments, **options)

    return noting


if __name__ == "__main__":
    importlib._bootstrap._find_and_load = charging(
        importlib._bootstrap._find_and_load,
        lambda name, _: "own imports" if name.startswith("jetprov") else "other imports",
    )
    from jetprov.cli.main import main
    from jetprov.cli.run import apply
    from jetprov.remote.session import Session

    apply.project_from = charging(apply.project_from, lambda *_: "loading")
    Session.exchange = noting_programs(Session.exchange)
    atexit.register(lambda: print(json.dumps({"seconds": seconds, "programs": programs}), file=sys.stderr))
    main()

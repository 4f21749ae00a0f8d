"""The jetprov command, which then tells on standard error how many round trips it made with agents."""

import atexit
import itertools
import sys

from jetprov.cli.main import main
from jetprov.remote.session import Session

if __name__ == "__main__":
    count, exchange = itertools.count(), Session.exchange

    def counting(*arguments, **options):
        next(count)
        return exchange(*arguments, **options)

    Session.exchange = counting
    atexit.register(lambda: print(next(count), file=sys.stderr))
    main()

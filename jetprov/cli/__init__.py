"""The command line: flags in, a rendered report and an exit code out."""

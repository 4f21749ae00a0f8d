from jetprov.rules.util.boot_problems import BootProblem


class FstabStopsBoot(BootProblem):
    """A line of `/etc/fstab` without `nofail` names a disk that is absent.

    The next boot waits for it, and then stops at an emergency shell, with no SSH. The subject is the mount
    point.
    """

    name = "fstab-stops-boot"
    remedy = "Correct the line, or add the option nofail."

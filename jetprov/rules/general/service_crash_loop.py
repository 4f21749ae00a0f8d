from jetprov.rules.general.service_failed import ServiceFailed


class ServiceCrashLoop(ServiceFailed):
    """A systemd service or a container keeps crashing, and is restarted each time.

    It looks active most of the time. One that was restarted in the last 10 seconds is watched for that long.
    The subject is its name.
    """

    name = "service-crash-loop"
    severity = "error"
    remedy = "Read its log, with 'journalctl -u' or 'docker logs'."
    phase = "restarting"

"""Uses the user's own Ansible, in a helper process, for the modules and plugins that jetprov lacks."""

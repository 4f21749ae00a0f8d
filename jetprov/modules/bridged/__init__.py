"""Tasks that the user's own Ansible carries out, over jetprov's channel."""

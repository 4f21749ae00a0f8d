"""The flags and the help of each command. These files import their work only when it runs."""

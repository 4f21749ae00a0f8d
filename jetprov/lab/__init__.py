"""Virtual Jetson boards. `jetprov.lab.fleet.Lab` is the way in.

Nothing here uses the product's parsers, so that neither can copy the other's mistakes.
"""

"""Rules about power modes, clocks and heat."""

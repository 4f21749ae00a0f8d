"""The loaded inputs, the options and the variables of a run."""

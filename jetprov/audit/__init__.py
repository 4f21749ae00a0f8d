"""`audit`: whether each board is fit to ship."""

"""Checks what jetprov assumes about a real board, and keeps the board's answers so that others can too."""

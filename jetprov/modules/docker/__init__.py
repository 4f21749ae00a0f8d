"""Containers and their images, under the names of community.docker."""

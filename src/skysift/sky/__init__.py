"""Geometry on the sphere: directions, grids, harmonics, regions and detector sites."""

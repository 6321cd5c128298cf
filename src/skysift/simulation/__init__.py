"""Toy detectors, signal injection, pseudo-experiments and their conversion to flux."""

"""A toy neutrino telescope, to try the selection tools on. It is no detector simulation."""

"""Versioned result files, the policy of the output directory, and terminal text."""

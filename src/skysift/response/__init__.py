"""Instrument response: effective area, smearing, exposure and good time intervals."""

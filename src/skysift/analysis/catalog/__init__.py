"""What a search adds for a catalogue: upper limits, and the population test."""

"""Event selection: from hits to features and fits, a two-step classifier, and Selectfit."""

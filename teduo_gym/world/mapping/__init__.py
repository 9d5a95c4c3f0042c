"""From episodes of partial views to ordinary transitions: find the poses, then fill in the map with hindsight."""

"""The static site that shows a snapshot: map, gallery, a page a POI, changes and the run."""

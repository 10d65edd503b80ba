"""Arc diagrams: as SVG, as a page of them, and for a terminal."""

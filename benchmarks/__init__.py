"""Speed of captionrl beside the tools that it replaces."""

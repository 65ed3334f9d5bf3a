"""Two ways to recognise a chip's speckle in another chip."""

"""The page of `sarjax label`: a thin layer over `sarjax.labelling`."""

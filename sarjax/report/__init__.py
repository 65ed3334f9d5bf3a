"""Figures, tables and HTML pages, shared by the experiments and the `sarjax` command."""

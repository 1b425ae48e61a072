"""Fits rows to what an op did around them unseen: renumbered a list, changed columns, demoted a heading.

The op says so in a Set step. That counts only until every newest op of the page has seen it, since the next
save writes the fitted rows down.
"""

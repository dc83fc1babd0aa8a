"""The experiments of the book: settings go into a run, a record comes out, and figures are drawn from records."""

"""AutoBayes' smoothed tables, over one column or a group."""

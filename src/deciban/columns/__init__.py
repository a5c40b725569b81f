"""Values to numbers, codes and tokens, and inferring a column's kind."""

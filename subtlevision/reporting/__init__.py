"""From a result to what people read: the ranking, tables, figures and the report."""

"""Signs in a table that the estimate would be wrong: stops if evident, and else warnings."""

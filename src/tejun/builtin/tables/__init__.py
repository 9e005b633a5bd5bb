"""CSV as people and spreadsheets save it. Where a line could be read in two ways, the user is asked which."""

"""From files to the bars of the front contract."""

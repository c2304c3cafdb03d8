"""Tables for papers, and the HTML report."""

"""The live web page and the standalone HTML report."""

"""Looks at many commits: the record of the trunk, and the commit behind a finding."""

# The day on which the newest patches in the other files were last checked.
format: 1
upstream:
  read: 2026-12-25

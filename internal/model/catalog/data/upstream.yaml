# How fresh the newest patches in the other files are. A feed's date is that of the newest release that was seen in it,
# and moves only with its figures. `read` is for the components that have no date of their own.
format: 1
upstream:
  read: 2026-08-22
  feeds:
    talos: 2026-12-23
    kubernetes: 2026-12-16
    cilium: 2026-12-17

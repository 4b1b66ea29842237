name: hosted
description: A stack in which other providers' resources can wipe the node.
runtime: go

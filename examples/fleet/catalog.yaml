# The night keeps the key upstream here: the newest patches, and when it first saw each.

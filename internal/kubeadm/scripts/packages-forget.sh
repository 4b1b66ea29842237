# packages-forget LABEL removes a label's downloads.
rm -rf "${packages:?}/$1"

# restore-swap DATA-FOLDER NAME gives a stopped member the data that was built for it, and keeps the old under a name.
# Only the folder member moves, since the one around it may be a disk of its own.
if [ -d "$1/hop-restored/member" ]; then
  if [ -e "$1/member" ]; then mv "$1/member" "$1/$2"; fi
  mv "$1/hop-restored/member" "$1/member"
  sync "$1"
fi
rm -rf "$1/hop-restored"
[ -d "$1/member" ] || fail "$1 has no restored data"

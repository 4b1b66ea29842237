# copy-database DATA-FOLDER
field database
cat "$1/member/snap/db"

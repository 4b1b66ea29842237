# Says what a restore must know of a host with a member of an external etcd.
field name; etcd_setting ETCD_NAME name
field data; etcd_setting ETCD_DATA_DIR data-dir

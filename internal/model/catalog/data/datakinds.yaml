# Custom resources whose operator deletes data along with them, where no owner reference on a volume claim shows that.
# Each text completes "it would be deleted, and with it …".
dataKinds:
  CephCluster.ceph.rook.io: the Ceph cluster that serves every Ceph volume
  CephBlockPool.ceph.rook.io: every volume in that pool
  CephBlockPoolRadosNamespace.ceph.rook.io: every volume in that RADOS namespace
  CephFilesystem.ceph.rook.io: every file and volume in that file system
  CephFilesystemSubVolumeGroup.ceph.rook.io: every volume in that group
  CephObjectStore.ceph.rook.io: every bucket in that store
  ObjectBucketClaim.objectbucket.io: its bucket, unless the storage class retains that
  Volume.longhorn.io: the volume's data
  LinstorCluster.piraeus.io: the LINSTOR cluster that serves every LINSTOR volume
  DiskPool.openebs.io: the replicas in that pool
  VolumeSnapshot.snapshot.storage.k8s.io: the snapshot, unless its class retains that
  Cluster.postgresql.cnpg.io: the database
  postgresql.acid.zalan.do: the database
  Elasticsearch.elasticsearch.k8s.elastic.co: every index
  Kafka.kafka.strimzi.io: the Kafka cluster
  KafkaTopic.kafka.strimzi.io: the topic's messages
  HelmRelease.helm.toolkit.fluxcd.io: the release that it installs, volumes included
  Application.argoproj.io: all that it deploys, if it has Argo CD's finalizer

package upgrade

import "github.com/hop-cluster/hop/provider/internal/backup"

// Backups is the store that this session's hops write to.
func (s *Session) Backups() *backup.Store { return s.backups }
